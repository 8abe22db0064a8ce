"""An OpenAI-style server: server.py MODE COMMAND... runs COMMAND with $URL and $PORT set.

A word is a token, and its template adds 20. Each request is added to requests.jsonl.

In the modes "caching", "telling" and "uncached" it reads 200 tokens a second. The first two keep
the last prompt, and "telling" says how much of it was used.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODE = sys.argv[1]
last = []


def read(messages):
    """Takes as long as the prompt does, and gives how many of its tokens were cached."""
    global last
    if MODE not in ("caching", "telling", "uncached"):
        return 0
    # A system message takes the place of the template's own.
    opening = 18 if messages[0]["role"] == "user" else 3
    words = [word for message in messages for word in message["content"].split()]
    tokens = ["<"] * opening + words + [">"] * (20 - opening)
    cached = 0 if MODE == "uncached" else len(os.path.commonprefix([last, tokens[:-1]]))
    last = tokens
    with open("read.txt", "a") as log:
        log.write(f"{len(tokens) - cached}\n")
    time.sleep((len(tokens) - cached) / 200)
    return cached


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def answer(self, status, body):
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def event(self, body):
        self.wfile.write(f"data: {json.dumps(body)}\n\n".encode())

    def do_GET(self):
        names = ["one", "two"] if MODE == "several" else ["/home/someone/ours-q4_0.gguf"]
        self.answer(200, {"data": [{"id": name} for name in names]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers.get("Authorization")
        with open("requests.jsonl", "a") as log:
            log.write(json.dumps({**body, "key": key}) + "\n")
        if MODE == "refusing":
            quoted = body["messages"][0]["content"][3:30]
            return self.answer(401, {"error": {"message": f"{key} is not valid for: {quoted}"}})
        if MODE == "locked":
            return self.answer(403, {"error": {"message": f"no entry for {str(key)[:-2]}"}})
        if MODE == "strict" and "ignore_eos" in body:
            return self.answer(400, {"error": {"message": "unknown field"}})
        if MODE == "whole":
            return self.answer(200, {"choices": []})

        cached = read(body["messages"])
        self.begin(200, "text/event-stream")
        tokens = min(body["max_tokens"], 6 if MODE == "strict" else 1000)
        for sent in range(0, tokens, 2):
            time.sleep(0.02)
            self.event({"choices": [{"delta": {"content": "ab " * min(2, tokens - sent)}}]})
            if sent == 2 and MODE == "cut":
                return None
            if sent == 2 and MODE == "erring":
                return self.event({"error": {"message": "out of memory"}})
            while sent == 2 and MODE == "stalling":
                self.wfile.write(b": still here\n\n")
                time.sleep(0.1)
        self.event({"choices": [{"delta": {}, "finish_reason": "length"}]})
        prompt = 20 + sum(len(message["content"].split()) for message in body["messages"])
        if MODE != "uncounted":
            usage = {"prompt_tokens": prompt, "completion_tokens": tokens}
            told = {"prompt_tokens_details": {"cached_tokens": cached}} if MODE == "telling" else {}
            self.event({"choices": [], "usage": usage | told})
        return self.wfile.write(b"data: [DONE]\n\n")


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.handle_error = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ["PORT"] = str(server.server_port)
os.environ["URL"] = f"http://127.0.0.1:{server.server_port}/v1"
sys.exit(subprocess.call(sys.argv[2:]))
