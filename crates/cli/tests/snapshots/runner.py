#!/usr/bin/env python3
"""A runner whose every answer is fixed. It logs each job to `transcript`.

With INTERRUPT_AT set, it presses Ctrl-C when the transcript reaches that many timed cases.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

NAME = Path(sys.argv[0]).name.removeprefix("pocketbench-")
TRANSCRIPT = Path("transcript")
SLOWNESS = {"llamacpp": 2, "toy": 1}[NAME]
loaded = {}


def generated(job):
    prompt, count = len(job["prompt_ids"]), job["gen_tokens"]
    step = 1_000_000 * SLOWNESS * loaded["threads"]
    prefill = prompt * step // 8
    return {
        "type": "generated",
        "output_ids": list(range(count)),
        "trace": {
            "prompt_tokens": prompt,
            "prefill_ns": prefill,
            "token_ns": [prefill + step * token for token in range(count)],
        },
        "memory": {"peak_rss_bytes": 50 << 20},
    }


def answer(job):
    kind = job["type"]
    if kind == "tokenize":
        return {"type": "tokenized", "ids": [list(text.encode()[:40]) for text in job["texts"]]}
    if kind == "load":
        loaded.update(job)
        placement, settings = {"backend": job["backend"]}, job.get("settings", {})
        return {"type": "loaded", "load_ns": 7 << 20, "placement": placement, "settings": settings}
    if kind == "score":
        steps = [{"vocabulary": 3, "top": 2, "sample": [0, 1, 100 + n]} for n in job["forced_ids"]]
        return {"type": "scored", "steps": steps}
    if kind == "fill_context":
        held = ["peak_held_bytes", "filling_held_bytes", "halfway_held_bytes", "mapped_bytes"]
        return {"type": "context_filled"} | dict.fromkeys(held, 20 << 20)
    return generated(job)


engine = {"name": NAME, "version": "1", "backends": ["cpu"], "formats": ["gguf"]}
hello = {"type": "hello", "protocol": 1, "engine": engine, "fills_context": True}
print(json.dumps(hello), flush=True)
for line in sys.stdin:
    cases = TRANSCRIPT.read_text().count('"gen_tokens":5') if TRANSCRIPT.exists() else 0
    if '"gen_tokens":5' in line and str(cases + 1) == os.environ.get("INTERRUPT_AT"):
        os.kill(os.getppid(), signal.SIGINT)
        time.sleep(60)
    with TRANSCRIPT.open("a") as transcript:
        transcript.write(f"{NAME} {line}")
    print(json.dumps(answer(json.loads(line))), flush=True)
