"""Serves the model of GitHub on loopback, with faults, and watches how its client behaves."""

import copy
import socket
import time

from lce_build.rehearsal.github import GitHubModel, failure
from lce_build.rehearsal.servers import GitHubHandler, GitHubServer


class Killed(BaseException):
    """Ends a client in this process as suddenly as a signal would."""


class Clock:
    """Passes only when the client sleeps, and is years from the real time."""

    def __init__(self):
        self.now, self.naps, self.kills = 1_000_000_000, [], False

    def sleep(self, seconds):
        if self.kills:
            self.kills = False
            raise Killed
        self.now += seconds
        self.naps.append(seconds)


class FaultyGitHub(GitHubServer):
    def __init__(self, clock):
        super().__init__(Exchange)
        self.clock = clock
        self.reset()

    def reset(self):
        self.model = GitHubModel(f"http://127.0.0.1:{self.server_port}")
        self.requests = []
        """The method and path of each."""
        self.fault = lambda exchange: None
        """Gives the fault, if any, for a request."""
        self.limited_until, self.seconds_per_mib = 0, 0
        self.offences = []
        self.first_seen = {}
        """Each release, as it was when it became public."""
        self.most_drafts = 0

    def fail_at(self, number, fault):
        self.fault = lambda exchange: fault if exchange.number == number else None

    def writes(self):
        return [request for request in self.requests if not request.startswith("GET")]

    def uploads(self):
        return [request.partition("?name=")[2] for request in self.requests if "?name=" in request]

    def watch(self):
        for release in self.model.releases:
            if not release.draft and release.id not in self.first_seen:
                self.first_seen[release.id] = copy.deepcopy(release)
        if any(release not in self.model.releases for release in self.first_seen.values()):
            self.offences.append("a published release was altered")
        self.most_drafts = max(self.most_drafts, sum(it.draft for it in self.model.releases))

    def handle_error(self, request, address):
        """Some tests kill the client."""


class Exchange(GitHubHandler):
    def do_GET(self):
        server = self.server
        self.number, self.is_upload = len(server.requests), "?name=" in self.path
        server.requests.append(f"{self.command} {self.path}")
        if server.clock.now < server.limited_until:
            server.offences.append("a request came while the rate limit lasted")
        self.body, left = b"", int(self.headers.get("Content-Length", 0))
        while left and (chunk := self.rfile.read(min(left, 1 << 20))):
            self.body, left = self.body + chunk, left - len(chunk)
            time.sleep(server.seconds_per_mib * len(chunk) / 2**20)
        (server.fault(self) or answer)(self)

    do_POST = do_PATCH = do_DELETE = do_GET

    def act(self):
        self.server.watch()
        reply = self.server.model.handle(self.command, self.path, self.headers, self.body)
        self.server.watch()
        return reply

    def abandon(self):
        """An upload that breaks off leaves an asset in the state `starter`."""
        if self.is_upload:
            self.body = None
            self.act()

    def date_time_string(self):
        return super().date_time_string(self.server.clock.now)

    def drop(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def limit(self, seconds):
        self.server.limited_until = self.server.clock.now + seconds


def answer(exchange):
    exchange.send(exchange.act())


def bad_gateway(exchange):
    exchange.abandon()
    exchange.send(failure(502, "Bad Gateway"))


def timeout_after_acting(exchange):
    exchange.act()
    exchange.send(failure(504, "We couldn't respond to your request in time."))


def dropped_connection(exchange):
    exchange.abandon()
    exchange.drop()


def lost_reply(exchange):
    exchange.act()
    exchange.drop()


def half_a_reply(exchange):
    reply = exchange.act()
    if reply.body:
        body = exchange.send_head(reply)
        exchange.wfile.write(body[: len(body) // 2])
    exchange.drop()


def primary_limit(exchange):
    exchange.limit(1800)
    headers = {"x_ratelimit_remaining": 0, "x_ratelimit_reset": int(exchange.server.limited_until)}
    exchange.send(failure(403, "API rate limit exceeded", **headers))


def secondary_limit(exchange):
    exchange.limit(90)
    exchange.send(failure(429, "You have exceeded a secondary rate limit", retry_after=90))


def secondary_limit_without_advice(exchange):
    exchange.limit(60)
    exchange.send(failure(403, "You have exceeded a secondary rate limit"))


def killed_before(exchange):
    exchange.server.clock.kills = True
    dropped_connection(exchange)


def killed_after(exchange):
    exchange.server.clock.kills = True
    lost_reply(exchange)
