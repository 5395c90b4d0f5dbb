"""Renders and parses tool conversations with transformers, through TRL's copies of real chat templates.

`tool_templates.py NAME...` prints each template with the response template that TRL has for it.
With no names, it reads cases as JSON on stdin, and prints what transformers makes of each.
"""

import json
import sys
from pathlib import Path

import trl
from transformers import AutoTokenizer
from trl import chat_template_utils


def describe(name):
    template, _, response = name.partition(":")
    path = Path(trl.__file__).parent / "chat_templates" / f"{template}.jinja"
    return {
        "template": path.read_text(),
        "responseTemplate": getattr(chat_template_utils, f"{response}_template") if response else None,
    }


def with_object_arguments(message):
    for call in message.get("tool_calls", []):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    if "reasoning_content" in message:
        message["thinking"] = message["reasoning_content"]
    return message


def run(case):
    tokenizer = AutoTokenizer.from_pretrained(case["folder"])
    messages = [with_object_arguments(message) for message in case["messages"]]
    tools = case["tools"]
    prompts = [
        tokenizer.apply_chat_template(messages[:index], tools=tools, add_generation_prompt=True)["input_ids"]
        for index, message in enumerate(messages)
        if message["role"] == "assistant"
    ]
    if case["responseTemplate"] is None:
        return {"prompts": prompts, "parsed": []}
    tokenizer.response_template = case["responseTemplate"]
    parsed = [
        tokenizer.parse_response(reply, prefix=prompt, tools=tools)
        for prompt, reply in zip(prompts, case["replies"], strict=True)
    ]
    return {"prompts": prompts, "parsed": parsed}


if __name__ == "__main__":
    names = sys.argv[1:]
    json.dump([describe(name) for name in names] or [run(case) for case in json.load(sys.stdin)], sys.stdout)
