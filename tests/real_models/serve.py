"""Serve two small Hugging Face models on loopback, as OpenAI chat completions.

It runs in .venv-models, prints its base URL once the models are loaded, and serves until stopped.
"""

import base64
import io
import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from PIL import Image
from transformers import (
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
)

LANGUAGE = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"

torch.set_num_threads(1)
tokenizer = AutoTokenizer.from_pretrained(LANGUAGE)
language = AutoModelForCausalLM.from_pretrained(LANGUAGE, dtype=torch.float32)
processor = AutoProcessor.from_pretrained(VISION, do_image_splitting=False)
vision = AutoModelForImageTextToText.from_pretrained(VISION, dtype=torch.float32)


def write(model, inputs, decoder, limit):
    """What the model writes next, and whether it reached the limit."""
    asked = inputs["input_ids"].shape[1]
    written = model.generate(**inputs, max_new_tokens=limit, do_sample=False)[0][asked:]
    return decoder.decode(written, skip_special_tokens=True), len(written) == limit


def see(messages):
    picture, question = messages[-1]["content"]
    image = Image.open(io.BytesIO(base64.b64decode(picture["image_url"]["url"].split(",")[1])))
    turn = {"role": "user", "content": [{"type": "image"}, question]}
    text = processor.apply_chat_template([turn], add_generation_prompt=True)
    inputs = processor(text=text, images=[image.convert("RGB")], return_tensors="pt")
    return write(vision, inputs, processor, 100)


def talk(messages, start="", limit=100):
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    return write(language, tokenizer(text + start, return_tensors="pt"), tokenizer, limit)


def talk_json(messages):
    """JSON mode: the keys are those that the instructions name, and the model fills them in."""
    answer = {}
    if not (keys := re.findall(r"(\w+) \(a string\)", messages[0]["content"])):
        written, cut_off = talk(messages, '{"', 60)
        return '{"' + written, cut_off
    for key in keys:
        start = json.dumps(answer | {key: ""}).removesuffix('"}')
        answer[key] = re.split(r'["\n]', talk(messages, start, 40)[0])[0]
    return json.dumps(answer), False


def complete(request):
    speak = talk_json if "response_format" in request else talk
    text, cut_off = (see if request["model"] == VISION else speak)(request["messages"])
    message = {"role": "assistant", "content": text}
    return {"choices": [{"message": message, "finish_reason": "length" if cut_off else "stop"}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(complete(request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
server.serve_forever()
