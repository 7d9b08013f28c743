"""Stands in for GitHub's API, as far as gh asks. Pull request 1 is a teammate's."""

import io
import json
import re
import zipfile

LOG_HOSTS = [
    "results-receiver.actions.githubusercontent.com",
    "productionresultssa7.blob.core.windows.net",
]
API = "https://api.github.com/repos/me/app"
WORD = re.compile(r'"(?:\\.|[^"\\])*"|\.\.\.|\w+|[^\s,]')


def listed(*nodes):
    return {"nodes": list(nodes), "totalCount": len(nodes), "pageInfo": {"hasNextPage": False}}


def read_selection(words):
    """Takes "{...}" off the front. Gives a key, a name and a selection for each field."""
    fields = []
    words.pop(0)
    while (key := words.pop(0)) != "}":
        if key == "...":
            name = words.pop(0)
            name = words.pop(0) if name == "on" else name
        else:
            name = words.pop(0) and words.pop(0) if words[0] == ":" else key
        if words[0] == "(":
            del words[: words.index(")") + 1]
        fields.append((key, name, read_selection(words) if words[0] == "{" else None))
    return fields


def select(value, fields, fragments):
    """gh refuses an answer with a field that it did not ask for."""
    if isinstance(value, list):
        return [select(item, fields, fragments) for item in value]
    if value is None or fields is None:
        return value
    chosen = {}
    for key, name, inner in fields:
        if key != "...":
            chosen[key] = select(value.get(name), inner, fragments)
        elif not inner or name == value.get("__typename"):
            chosen.update(select(value, inner or fragments[name], fragments))
    return chosen


def item(kind, number):
    return {
        "__typename": kind,
        "id": f"{kind}_{number}",
        "number": number,
        "state": "OPEN",
        "isDraft": True,
        "title": "t",
        "url": f"https://github.com/me/app/{'issues' if kind == 'Issue' else 'pull'}/{number}",
        "mergeStateStatus": "CLEAN",
        "headRefName": "topic",
        "headRepository": {"nameWithOwner": "Me/App", "defaultBranchRef": {"name": "main"}},
        "viewerDidAuthor": number != 1,
        "projectItems": listed({"id": f"Item_{number}", "project": {"id": "P_1", "title": "plan"}}),
        "baseRefName": "main",
        "labels": listed({"id": "L_old", "name": "old"}),
    }


class ForgeApi:
    def __init__(self):
        self.items = {1: item("PullRequest", 1)}
        self.writes = []  # each mutation's name and input, or a method and a path

    def add(self, kind):
        number = len(self.items) + 1
        return self.items.setdefault(number, item(kind, number))

    def root(self, variables):
        people = listed({"__typename": "User", "id": "U_bo", "login": "bo"})
        asked = self.items.get(variables.get("pr_number", variables.get("number")))
        projects = listed({"id": "P_1", "title": "plan", "resourcePath": "/users/me/projects/1"})
        repository = {
            "id": "R_1",
            "name": "app",
            "owner": {"login": "me"},
            "hasIssuesEnabled": True,
            "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"},
            "labels": listed({"id": "L_bug", "name": "bug"}, {"id": "L_old", "name": "old"}),
            "milestones": listed({"id": "M_1", "title": "v1"}),
            "projectsV2": projects,
            "pullRequests": listed(),
            **dict.fromkeys(["assignableUsers", "suggestedActors"], people),
            **dict.fromkeys(["pullRequest", "issue", "issueOrPullRequest"], asked),
        }
        viewer = {"id": "U_me", "login": "me"}
        return {"repository": repository, "viewer": viewer, "node": self.node(variables.get("id"))}

    def node(self, name):
        for number, found in self.items.items():
            if name == f"Item_{number}":
                return {"__typename": "ProjectV2Item", "content": found}
            if name == found["id"]:
                return found

    def mutate(self, name, variables):
        self.writes.append((name, next(iter(variables.values()), None)))
        if name == "createPullRequest":
            return {"pullRequest": {**self.add("PullRequest"), "title": self.items[1]["id"]}}
        return {"issue": self.add("Issue")} if name == "createIssue" else {}

    def graphql(self, request):
        words, fragments = WORD.findall(request["query"]), {}
        variables = request.get("variables") or {}
        while words:
            kind, name = words[:2]
            del words[: words.index("{")]
            if kind == "fragment":
                fragments[name] = read_selection(words)
            else:
                is_mutation, fields = kind == "mutation", read_selection(words)
        root = self.root(variables)
        if is_mutation:
            root = {name: self.mutate(name, variables) for _, name, _ in fields}
        return {"data": select(root, fields, fragments)}

    def read(self, path):
        ending = {"status": "completed", "conclusion": "failure"}
        steps = [{"name": "test", "number": 1, **ending}]
        jobs = [{"id": n, "run_id": 5, "name": f"job{n}", "steps": steps, **ending} for n in (7, 8)]
        return {
            "runs/5": {
                "id": 5,
                "workflow_id": 3,
                "jobs_url": f"{API}/actions/runs/5/jobs",
                **ending,
            },
            "runs/5/jobs": {"jobs": jobs},
            "workflows/3": {"id": 3, "name": "CI"},
        }.get(path.removeprefix("/repos/me/app/actions/"), {})

    def serve(self, seen):
        path, status = seen.path.partition("?")[0], 200
        if path.endswith("/runs/5/logs"):
            return 302, {"Location": f"https://{LOG_HOSTS[0]}/rest/runs/5/logs?signature=s"}, b""
        if path.endswith("/logs"):
            return 302, {"Location": f"https://{LOG_HOSTS[1]}/actions-results/8?sig=s"}, b""
        if path == "/graphql":
            data = self.graphql(json.loads(seen.body))
        elif seen.method == "GET":
            data = self.read(path)
        else:
            self.writes.append((seen.method, path))
            status, data = 201, {"node_id": self.add("PullRequest")["id"]}
        return status, {"Content-Type": "application/json"}, json.dumps(data).encode()


def serve_logs(seen):
    """The run's archive lacks the second job, so gh asks for that job's own log."""
    if seen.host == LOG_HOSTS[1]:
        return 200, {}, b"job 8 broke\n"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("job7/1_test.txt", "job 7 broke\n")
    return 200, {}, packed.getvalue()
