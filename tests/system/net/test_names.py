"""The box's name server: loopback names, SRV and TXT records, TCP, and a VPN's addresses."""

import socket
import struct

import pytest

from servers import Server, greet
from world import PRIVATE, ip

A, TXT, SRV = 1, 16, 33
SERVICE = "_mongodb._tcp.c0.cdn.test"


def labels(name):
    return b"".join(bytes([len(part)]) + part.encode() for part in name.split(".")) + b"\0"


def srv(target):
    return struct.pack(">HHH", 0, 0, 27017) + labels(target)


def txt(text):
    return bytes([len(text)]) + text.encode()


HOSTS = (
    "\ufeff127.0.0.1\tShop.test  www.shop.test # old.test\r\n"
    f"{PRIVATE} intranet.test\n0.0.0.0 ads.test\n::1 six.shop.test\n127.0.0.2 two.test"
)
SERVER = """
import http.server, socket, subprocess, sys, threading
class Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6
server = Server(("::", 3000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
subprocess.run(["bash", "-ec", sys.argv[1]], check=True)
"""
GO = """package main
import ("fmt"; "net"; "os")
func main() { fmt.Println(net.LookupHost(os.Args[1])) }
"""


@pytest.mark.parametrize("allow", [[], ["*"]])
def test_loopback_names_reach_a_server_in_the_box(user, internet, etc, allow):
    (etc / "hosts").write_text(HOSTS)
    user.write("page", "hello\n")
    script = """
        for name in shop.test www.shop.test six.shop.test two.test api.localhost a.b.localhost; do
            curl -sS $name:3000/page
            getent ahosts $name > /dev/null
            node -e "fetch('http://$name:3000/page').then(r => r.text()).then(console.log)"
        done
        dig +short shop.test A shop.test AAAA six.shop.test AAAA x.localhost A x.localhost AAAA
    """
    result = user(allow=allow).run("python3", "-c", SERVER, script)
    assert result.out.split() == ["hello"] * 12 + ["127.0.0.1", "::1", "127.0.0.1", "::1"], result
    assert internet.names.asked == [] and user.events("dns") == []
    assert user().sh("getent hosts intranet.test ads.test old.test").out == ""
    assert "own loopback" in user().why("reach", "shop.test:3000").out


def test_go_finds_loopback_names(user, etc):
    (etc / "hosts").write_text(HOSTS)
    user.write("main.go", GO)
    result = user().sh(
        "go build -o f main.go; export GODEBUG=netdns=go; ./f shop.test; ./f api.localhost",
    )
    first, second = result.out.splitlines()
    assert first == "[127.0.0.1] <nil>" and "127.0.0.1" in second and "::1" in second


def test_a_private_rule_keeps_a_loopback_name_for_this_machine(user, internet, etc):
    (etc / "hosts").write_text("127.0.0.1 shop.test\n")
    assert not user(allow="shop.test").sh("curl -s shop.test").ok
    outside = user(allow=[{"host": "shop.test", "private": True}])
    assert outside.sh("curl -s shop.test").out == "site shop.test got 0\n"


def test_port_53_of_the_loopback_can_still_be_the_machines(user, internet):
    script = "dig +short +tcp a.test"
    assert user(allow="a.test").sh(script).out == "198.18.0.1\n"
    assert user(localhost=[53]).sh(script).out == "203.0.113.10\n"


@pytest.mark.parametrize("flags", [[], ["--ask"]])
def test_a_policy_that_names_port_53_leaves_it_to_the_boxs_server(user, internet, serve, flags):
    listen = """python3 -c 'import socket; socket.create_server(("", 53))'"""
    assert user(allow="a.test").sh(listen).failed_with("Address already in use")
    assert user(publish=["5353:53"]).sh(listen).ok
    serve(greet, 53)
    result = user(*flags, allow="raw.test:53").sh(
        f"{listen} && dig +short +tcp raw.test && cat < /dev/tcp/raw.test/53"
    )
    assert result.out == "198.18.0.1\nhello\n", result


def test_a_mongodb_driver_gets_its_srv_and_txt_records(user, internet):
    shards = [f"shard-{number:02}-of-a-large-cluster.cdn.test" for number in range(20)]
    internet.names.records[SERVICE, SRV] = [srv(shard) for shard in shards]
    internet.names.records["c0.cdn.test", TXT] = [txt("replicaSet=r")]
    program = f"""
        const dns = require("dns").promises;
        dns.resolveSrv("{SERVICE}").then(async found => console.log(
            ...found.map(record => record.name), ...(await dns.resolveTxt("c0.cdn.test"))[0]))
    """
    assert "ENOTFOUND" in user(allow="a.test").run("node", "-e", program).err
    assert internet.names.asked == [] and user.events("dns")[0]["host"] == "c0.cdn.test"
    for rule in ("*.cdn.test", "c0.cdn.test", "*"):
        result = user(allow=rule).run("node", "-e", program)
        assert result.out.split() == [*shards, "replicaSet=r"], result
    assert not user(allow="*.cdn.test", deny="c0.cdn.test").sh(f"dig +short {SERVICE} SRV").out


def test_long_answers_are_truncated_over_udp_and_whole_over_tcp(user, internet):
    internet.names.records["a.test", TXT] = [txt(f"{number:0250}") for number in range(40)]
    internet.names.records["b.test", TXT] = [txt(f"{number:0250}") for number in range(80)]
    box = user(allow=["a.test", "b.test"])
    assert " tc " in box.sh("dig +ignore a.test TXT").out
    assert len(box.sh("dig +short a.test TXT").out.splitlines()) == 40
    assert box.sh("RES_OPTIONS=use-vc curl -sS a.test").ok
    assert "SERVFAIL" in box.sh("dig b.test TXT").out
    assert "more than 16 KiB" in user.events("dns")[-1]["reason"]


def test_tcp_serves_split_and_pipelined_queries_of_many_clients(user, internet):
    program = r"""
        import socket
        query = b"\0\x18id\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1"
        clients = [socket.create_connection(("127.0.0.1", 53)) for _ in range(50)]
        clients.pop(0).sendall(b"\0\3bad")
        for piece in (query[:1], query[1:9], query[9:] + query):
            for client in clients:
                client.sendall(piece)
        for client in clients:
            with client:
                print(client.recv(84, socket.MSG_WAITALL).count(b"\xc6\x12\0\1"), end="")
    """
    assert user(allow="a.test").py(program).out == "2" * 49


def test_a_query_for_records_carries_nothing_of_the_boxs_out(user, internet):
    internet.names.records["a.test", TXT] = [txt("hello")]
    result = user(allow="a.test").sh(
        "dig +short +ednsopt=65001:68757368 +cdflag A.tEsT TXT; "
        "dig +short hush.a.test TXT _hush._tcp.a.test SRV _mongodb._tcp.hush.a.test SRV; "
        "dig +short _mongodb._tcp.a.test TXT a.test MX a.test NS a.test TYPE65 a.test TYPE999"
    )
    assert result.out == '"hello"\n' and set(internet.names.asked) == {"a.test"}
    assert {query[2:-4] for query in internet.names.queries} == {
        b"\1\0\0\1\0\0\0\0\0\0" + labels("a.test")
    }


def test_a_wildcard_covers_the_records_of_few_names_and_each_is_logged(user, internet):
    result = user(allow="*.cdn.test").sh("dig +short -t TXT n{1..40}.cdn.test")
    assert len(set(internet.names.asked)) == 32 and "allow this one by name" in result.err
    assert [event["verdict"] for event in user.events("dns")] == ["allow"] * 32 + ["deny"] * 8


def test_other_questions_are_answered_at_once(user, internet):
    result = user(allow="a.test").sh("dig a.test MX a.test ANY c.test MX version.bind CH TXT")
    statuses = [part.split(",")[0] for part in result.out.split("status: ")[1:]]
    assert statuses == ["NOERROR", "NOERROR", "NXDOMAIN", "NOTIMP"]


@pytest.mark.parametrize(
    "name, kind",
    [
        ("private.test", "TXT"),
        ("_key.private.test", "TXT"),
        ("_ldap._tcp.a.test", "SRV"),
        ("db.internal", "TXT"),
    ],
)
def test_the_records_of_a_private_network_need_private(user, internet, name, kind):
    internet.names.records[name, TXT] = [txt("private")]
    internet.names.records[name, SRV] = [srv("private.test")]
    script = f"dig +short {name} {kind}"
    assert user(allow="*").sh(script).out == "" and user.events("dns")[-1]["verdict"] == "deny"
    rule = {"host": name.removeprefix("_ldap._tcp."), "private": True}
    assert "private" in user(allow=["*", rule]).sh(script).out


def test_a_malformed_answer_fails_one_lookup_with_the_reason(user, internet):
    internet.names.records.update(
        {
            ("b.test", A): [b"\1"],
            ("b.test", TXT): [b"\x20short"],
            ("_http._tcp.b.test", SRV): [bytes(6) + b"\xc0\xff"],
        }
    )
    result = user(allow=["a.test", "b.test"]).sh(
        "dig b.test TXT _http._tcp.b.test SRV; curl -s b.test; curl -s a.test"
    )
    assert result.out.count("SERVFAIL") == 2 and result.out.endswith("site a.test got 0\n")
    reasons = [event["reason"] for event in user.events("dns", "connect") if "reason" in event]
    assert len(reasons) == 3 and all("does not resolve" in reason for reason in reasons)
    assert all("malformed" in reason for reason in reasons[:2])


@pytest.fixture
def vpn_host(world):
    """A server at 198.18.0.9, on the tests' internet."""
    with world.on_the_internet():
        ip("address add 198.18.0.9/24 dev outside\n")
    ip("address add 198.18.0.1/24 dev uplink\n")
    server = Server(world.listen("198.18.0.9", 7000), greet)
    yield server
    server.close()
    ip("address del 198.18.0.1/24 dev uplink\n")
    with world.on_the_internet():
        ip("address del 198.18.0.9/24 dev outside\n")


def test_a_vpns_stand_ins_are_dialled_but_not_real_hosts_in_that_range(user, internet, vpn_host):
    def greeting(host):
        return user(allow="*:7000").sh(f"cat < /dev/tcp/{host}/7000")

    for name, address in (("a.test", "198.18.0.9"), ("b.test", "198.18.0.1"), ("c.test", PRIVATE)):
        internet.names.records[name, A] = [socket.inet_aton(address)]
    assert "a private address" in greeting("a.test").err
    internet.names.every_address = "198.18.0.9"
    assert greeting("a.test").out == "hello\n"
    for host in ("b.test", "c.test", "db.internal", "printer"):
        assert "a private address" in greeting(host).err
    assert not greeting("198.18.0.9").out and vpn_host.accepted == 1
