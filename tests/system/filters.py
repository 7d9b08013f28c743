"""seccomp filters around agentbox, as a container's runtime would load them."""

import ctypes
import errno

lib = ctypes.CDLL("libseccomp.so.2")
lib.seccomp_init.restype = ctypes.c_void_p
ALLOW, KILL, ERRNO = 0x7FFF0000, 0x80000000, 0x50000
EQUAL, MASKED_EQUAL = 4, 7
CLONE_NEWUSER = 0x10000000


class Condition(ctypes.Structure):
    _fields_ = [
        ("index", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    ]


def under(default, rules):
    """Options for a process under these rules, each an action, a call and any conditions."""

    def load():
        context = ctypes.c_void_p(lib.seccomp_init(ctypes.c_uint32(default)))
        for action, name, *conditions in rules:
            number = lib.seccomp_syscall_resolve_name(name.encode())
            array = (Condition * len(conditions))(*conditions)
            if number >= 0:
                action = ctypes.c_uint32(action)
                assert lib.seccomp_rule_add_array(context, action, number, len(array), array) == 0
        assert lib.seccomp_load(context) == 0

    return {"preexec_fn": load}


def answering(call, error):
    """With an `error` of 0, the call seems to succeed and does nothing."""
    return under(ALLOW, [(ERRNO | error, call)])


def refusing_user_namespaces(error=errno.EPERM):
    new_user = (0, MASKED_EQUAL, CLONE_NEWUSER, CLONE_NEWUSER)
    rules = [(ERRNO | error, call, new_user) for call in ("clone", "unshare")]
    return under(ALLOW, [*rules, (ERRNO | errno.ENOSYS, "clone3")])


def from_profile(profile, without=""):
    """The little of the runtimes' format that our own profile uses."""
    assert profile["defaultAction"] == "SCMP_ACT_ERRNO"
    rules = []
    for group in profile["syscalls"]:
        arguments = group.get("args", [])
        assert group["action"] == "SCMP_ACT_ALLOW"
        assert all(argument["op"] == "SCMP_CMP_EQ" for argument in arguments)
        conditions = [(argument["index"], EQUAL, argument["value"], 0) for argument in arguments]
        rules += [(ALLOW, name, *conditions) for name in group["names"] if name != without]
    return under(ERRNO | profile["defaultErrnoRet"], rules)
