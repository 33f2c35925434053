"""Stand-ins for what a renderer talks to. Each draws with the example renderer.

A prompt with "refuse" in it fails, and one with "hang" never finishes.
"""

import base64
import time
from urllib.parse import parse_qs, urlsplit

from forge.assets.pictures import encoded
from forge.assets.renderers.sketch import draw
from tests.model.server import Response

PROGRAM = """
import json, runpy, sys, time
job = json.load(sys.stdin)
if "refuse" in job["prompt"]:
    sys.exit("out of memory")
if "hang" in job["prompt"]:
    time.sleep(60)
runpy.run_path(sys.argv[1])["draw"](job["prompt"], job["seed"])[0].save(job["output"])
"""


def images_endpoint(request):
    assert request.path == "/v1/images/generations"
    if "refuse" in request.body["prompt"]:
        return Response({"error": {"message": "out of memory"}}, 400)
    if "hang" in request.body["prompt"]:
        time.sleep(1)
        return Response("")
    picture = encoded(draw(request.body["prompt"], 0)[0])
    return Response({"data": [{"b64_json": base64.b64encode(picture).decode()}]})


class ComfyUI:
    """A job is in the queue for one poll, and only then in the history."""

    def __init__(self):
        self.graphs, self.running = [], set()

    def __call__(self, request):
        url = urlsplit(request.path)
        if url.path == "/prompt":
            self.graphs.append(request.body["prompt"])
            self.running.add(job := str(len(self.graphs) - 1))
            return Response({"prompt_id": job, "number": int(job), "node_errors": {}})
        if url.path == "/queue":
            running = [[int(job), job, {}, {}, ["9"]] for job in self.running]
            self.running = {job for job in self.running if "hang" in self.prompt(job)}
            return Response({"queue_running": running, "queue_pending": []})
        if url.path == "/interrupt":
            self.running.discard(request.body["prompt_id"])
            return Response("")
        if url.path == "/view":
            job = parse_qs(url.query)["filename"][0].removesuffix(" & co.png")
            seed = self.graphs[int(job)]["3"]["inputs"]["seed"]
            return Response(encoded(draw(self.prompt(job), seed)[0]))
        job = url.path.removeprefix("/history/")
        return Response({} if job in self.running else {job: self.history(job)})

    def prompt(self, job):
        return self.graphs[int(job)]["6"]["inputs"]["text"]

    def history(self, job):
        if "refuse" in self.prompt(job):
            error = {"node_type": "KSampler", "exception_message": "out of memory"}
            messages = [["execution_start", {}], ["execution_error", error]]
            return {"status": {"status_str": "error", "completed": False, "messages": messages}}
        image = {"filename": f"{job} & co.png", "subfolder": "", "type": "output"}
        status = {"status_str": "success", "completed": True, "messages": []}
        return {"status": status, "outputs": {"9": {"images": [image]}}}
