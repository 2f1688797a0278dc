"""A stand-in for Prolific on 127.0.0.1. It follows the documented contract, and fails on request."""

import json
import re
import secrets
import threading
import time
from collections import Counter, defaultdict
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

API_TOKEN = "stand-in-token-0123456789"
ROUTES = {
    "keys": ("GET", r"/\.well-known/study/jwks\.json"),
    "fetch": ("GET", r"/api/v1/submissions/(\w+)/"),
    "list": ("GET", r"/api/v1/submissions/\?(.+)"),
    "create": ("POST", r"/api/v1/studies/"),
    "delete": ("DELETE", r"/api/v1/studies/(\w+)/"),
    "price": ("POST", r"/api/v1/study-cost-calculator/"),
    "transition": ("POST", r"/api/v1/studies/(\w+)/transition/"),
    "study": ("GET", r"/api/v1/studies/(\w+)/"),
    "project": ("GET", r"/api/v1/projects/(\w+)/"),
    "balance": ("GET", r"/api/v1/workspaces/(\w+)/balance/"),
    "approve": ("POST", r"/api/v1/submissions/bulk-approve/"),
    "prepare": ("POST", r"/api/v1/submissions/bonus-payments/"),
    "pay": ("POST", r"/api/v1/bulk-bonus-payments/(\w+)/pay/"),
    "add": ("POST", r"/api/v1/participant-groups/(\w+)/participants/"),
    "remove": ("DELETE", r"/api/v1/participant-groups/(\w+)/participants/"),
}
# The status from which each action is allowed, and the one that it leads to.
TRANSITIONS = {"PUBLISH": ("UNPUBLISHED", "ACTIVE"), "PAUSE": ("ACTIVE", "PAUSED"), "START": ("PAUSED", "ACTIVE")}
STUDY_FIELDS = {
    *("name", "description", "external_study_url", "prolific_id_option", "total_available_places"),
    *("estimated_completion_time", "reward", "completion_codes"),
}


def new_id():
    return secrets.token_hex(12)


def new_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class ProlificServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.first_key = new_key()
        self.reset()
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()

    def reset(self):
        self.signing_keys = {"first": self.first_key}
        self.submissions, self.drafts, self.groups = {}, {}, {}
        self.paid, self.calls = Counter(), Counter()
        self.approves_at_once = True
        # The currency and the fee are those of the one workspace.
        self.studies, self.currency, self.fee = {}, "USD", 1 / 3
        # Every action that was asked of a study, whether or not it was allowed.
        self.actions = []
        self.largest_page = 100
        # By route: what to do to its next calls. A status refuses the call. "hang", "cut" and "crash" come after it
        # has taken effect. A function is called first, and may return a reply.
        self.faults = defaultdict(list)

    def start_submission(self, study, participant=None):
        """Returns the query with which Prolific sends the participant to the study."""
        query = {"PROLIFIC_PID": participant or new_id(), "STUDY_ID": study, "SESSION_ID": new_id()}
        self.submissions[query["SESSION_ID"]] = {
            **{"id": query["SESSION_ID"], "participant": query["PROLIFIC_PID"], "study_id": study, "status": "ACTIVE"}
        }
        return query

    def set_status(self, query, status):
        self.submissions[query["SESSION_ID"]]["status"] = status

    def signed(self, query, kid="first", key=None, algorithm="RS256", **claims):
        claims = {"aud": "testserver", "exp": time.time() + 120, "prolific": query, **claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        key = None if algorithm == "none" else key or self.signing_keys[kid]
        return {**query, "prolific_token": jwt.encode(claims, key, algorithm, headers={"kid": kid})}

    def keys(self, body):
        as_jwk = jwt.algorithms.RSAAlgorithm.to_jwk
        keys = self.signing_keys.items()
        return 200, {"keys": [{**as_jwk(key.public_key(), True), "kid": kid, "alg": "RS256"} for kid, key in keys]}

    def fetch(self, body, submission):
        return (200, self.submissions[submission]) if submission in self.submissions else (404, {"error": "Not found"})

    def study(self, body, study):
        return (200, self.studies[study]) if study in self.studies else (404, {"error": "Not found"})

    def list(self, body, query):
        query = dict(parse_qsl(query))
        size, page = min(int(query.get("page_size", 20)), self.largest_page), int(query.get("page", 1))
        own = [one for one in self.submissions.values() if one["study_id"] == query["study"]]
        rows = [{"id": one["id"], "participant_id": one["participant"], "status": one["status"]} for one in own]
        return 200, {"results": rows[(page - 1) * size : page * size]}

    def create(self, body):
        if lacking := STUDY_FIELDS - body.keys():
            return 400, {"error": {"detail": {name: ["This field is required."] for name in lacking}}}
        study = {"project": "project1", **body, "id": new_id(), "status": "UNPUBLISHED"}
        self.studies[study["id"]] = study
        return 201, study

    def delete(self, body, study):
        del self.studies[study]
        return 200, {}

    def price(self, body):
        return 200, {"total_cost": body["reward"] * body["total_available_places"] * (1 + self.fee)}

    def transition(self, body, study):
        self.actions.append(body["action"])
        before, after = TRANSITIONS[body["action"]]
        if self.studies[study]["status"] != before:
            return 400, {"error": {"detail": f"The study is not {before}"}}
        self.studies[study]["status"] = after
        return 200, self.studies[study]

    def project(self, body, project):
        return 200, {"id": project, "workspace": "workspace1"}

    def balance(self, body, workspace):
        return 200, {"currency_code": self.currency}

    def approve(self, body):
        chosen = [self.submissions.get(one, {}) for one in body["submission_ids"]]
        if not chosen or any(one.get("status") not in ("AWAITING REVIEW", "APPROVED") for one in chosen):
            return 400, {"error": {"detail": "Not awaiting review"}}
        for submission in chosen if self.approves_at_once else []:
            submission["status"] = "APPROVED"
        return 200, "The request to bulk approve has been made successfully."

    def prepare(self, body):
        lines = [re.fullmatch(r"([0-9a-f]{24}),(\d+\.\d\d)", line) for line in body["csv_bonuses"].split("\n")]
        if len(lines) > 200 or not all(lines):
            return 400, {"error": {"detail": "Give up to 200 lines of id,amount"}}
        people = {one["participant"] for one in self.submissions.values() if one["study_id"] == body["study_id"]}
        if strangers := [line[1] for line in lines if line[1] not in people]:
            return 400, {"error": {"detail": f"Not in the study: {strangers}"}}
        draft = new_id()
        self.drafts[draft] = {line[1]: int(Decimal(line[2]) * 100) for line in lines}
        cents = sum(self.drafts[draft].values())
        return 201, {"id": draft, "amount": cents, "fees": cents / 3, "total_amount": cents * 4 / 3}

    def pay(self, body, draft):
        self.paid.update(self.drafts[draft])
        return 202, "Bonus payment accepted"

    def add(self, body, group):
        return self.change_group(group, set.update, body)

    def remove(self, body, group):
        return self.change_group(group, set.difference_update, body)

    def change_group(self, group, change, body):
        if group not in self.groups:
            return 404, {"error": "Not found"}
        change(self.groups[group], body["participant_ids"])
        return 200, {"results": [{"participant_id": one} for one in self.groups[group]]}


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        for name, (method, pattern) in ROUTES.items():
            if method == self.command and (found := re.fullmatch(pattern, self.path)):
                return self.call(name, json.loads(raw) if raw else None, found.groups())
        return self.reply(404, {"error": "No such route"})

    do_GET = do_POST = do_DELETE = serve

    def call(self, name, body, arguments):
        server = self.server
        server.calls[name] += 1
        if name != "keys" and self.headers.get("Authorization") != f"Token {API_TOKEN}":
            return self.reply(401, {"error": {"detail": f"Invalid token: {self.headers.get('Authorization')}"}})
        fault = server.faults[name].pop(0) if server.faults[name] else None
        if isinstance(fault, int):
            return self.reply(fault, {"error": {"detail": f"Refused, with {self.headers.get('Authorization')}"}})
        reply = (callable(fault) and fault()) or getattr(server, name)(body, *arguments)
        if fault == "hang":
            # Until the caller gives up.
            return self.rfile.read()
        if fault == "cut":
            return None
        return self.reply(*((500, {"error": "Server error"}) if fault == "crash" else reply))

    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
