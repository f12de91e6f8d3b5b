"""A stand-in for Pyroscope's push API on loopback, and the queries of a real one."""

import http.server
import json
import ssl
import threading
import time
import urllib.request
from dataclasses import dataclass

import pprof

PATH = "/push.v1.PusherService/Push"


@dataclass
class Series:
    labels: dict[str, str]
    time: int
    samples: list[pprof.Sample]


def parse_request(body):
    for series in map(pprof.fields, pprof.fields(body)[1]):
        pairs = [(p[1][0].decode(), p[2][0].decode()) for p in map(pprof.fields, series[1])]
        assert len(dict(pairs)) == len(pairs)
        for profile in series[2]:
            yield Series(dict(pairs), *pprof.parse(pprof.fields(profile)[1][0]))


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers, body))
        refusal = self.server.refuse(body)
        status, headers, reply = refusal or (200, {"Content-Type": "application/proto"}, "")
        if not refusal:
            self.server.series += list(parse_request(body))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(reply)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


class StandIn(http.server.ThreadingHTTPServer):
    """`refuse` takes a request's body, and gives a status, headers and a reply, or None."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.series = [], []
        self.refuse = lambda body: None
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def samples(self, metric="process_cpu", **labels):
        wanted = {"__name__": metric, **labels}.items()
        return [x for s in self.series if wanted <= s.labels.items() for x in s.samples]

    def weight(self, metric="process_cpu", **labels):
        return sum(sample.weight for sample in self.samples(metric, **labels))


def query(url, profile_type, **labels):
    """The total of the last hour and the names in it, from a real server."""
    now = int(time.time() * 1000)
    selector = ",".join(f'{key}="{value}"' for key, value in labels.items())
    request = {
        "profileTypeID": profile_type,
        "labelSelector": f"{{{selector}}}",
        "start": now - 3_600_000,
        "end": now + 60_000,
    }
    call = urllib.request.Request(
        f"{url}/querier.v1.QuerierService/SelectMergeStacktraces",
        json.dumps(request).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(call) as reply:
        graph = json.load(reply)["flamegraph"]
    return int(graph.get("total", 0)), set(graph.get("names", []))
