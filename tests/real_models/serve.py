"""Serve two small Hugging Face models on loopback, as OpenAI chat completions.

It runs in .venv-models, prints its base URL once the models are loaded, and serves until stopped.
"""

import base64
import io
import json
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


def prepare(request):
    """The model, its inputs, and the most tokens that it may write."""
    messages = request["messages"]
    if request["model"] == LANGUAGE:
        text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        return language, tokenizer(text, return_tensors="pt"), 100
    picture, question = messages[-1]["content"]
    image = Image.open(io.BytesIO(base64.b64decode(picture["image_url"]["url"].split(",")[1])))
    turn = {"role": "user", "content": [{"type": "image"}, question]}
    text = processor.apply_chat_template([turn], add_generation_prompt=True)
    return vision, processor(text=text, images=[image.convert("RGB")], return_tensors="pt"), 60


def complete(request):
    model, inputs, limit = prepare(request)
    asked = inputs["input_ids"].shape[1]
    written = model.generate(**inputs, max_new_tokens=limit, do_sample=False)[0][asked:]
    decoder = tokenizer if model is language else processor
    message = {"role": "assistant", "content": decoder.decode(written, skip_special_tokens=True)}
    ending = "length" if len(written) == limit else "stop"
    return {
        "choices": [{"message": message, "finish_reason": ending}],
        "usage": {"prompt_tokens": asked, "completion_tokens": len(written)},
    }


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
