"""Loads exported folders as their users would, with the Auto classes of transformers and PEFT.

Reads a JSON list of {folder, messages, ids} on stdin. For each it prints one line: the ids that the folder's chat
template makes of `messages`, and the logits that follow `ids`. A case that is `multimodal` is loaded with its
vision model.
"""

import json
import sys
from pathlib import Path

import torch
from peft import AutoPeftModelForCausalLM, PeftConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

for case in json.load(sys.stdin):
    folder = case["folder"]
    loader = AutoModelForImageTextToText if case.get("multimodal") else AutoModelForCausalLM
    problems = []
    if not (Path(folder) / "adapter_config.json").exists():
        model, info = loader.from_pretrained(folder, output_loading_info=True)
        problems = [str(key) for keys in info.values() for key in keys]
    elif case.get("multimodal"):
        base = PeftConfig.from_pretrained(folder).base_model_name_or_path
        model = PeftModel.from_pretrained(loader.from_pretrained(base, dtype=torch.float32), folder)
    else:
        model = AutoPeftModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template(case["messages"], add_generation_prompt=True)["input_ids"]
    dtype = str(model.dtype)
    with torch.no_grad():
        logits = model.float()(torch.tensor([case["ids"]])).logits[0, -1].tolist()
    print(json.dumps({"problems": problems, "dtype": dtype, "prompt": prompt, "logits": logits}))
