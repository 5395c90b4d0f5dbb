"""Compares one step's change of every weight with transformers' gradient of Dr. GRPO's loss on the same ids.

Reads a job as JSON on stdin, and prints the relative distance between the two.
"""

import json
import sys

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

job = json.load(sys.stdin)
model = AutoModelForCausalLM.from_pretrained(job["before"], dtype=torch.float32)
episodes = sum(len(group) for group in job["groups"])
for group in job["groups"]:
    baseline = sum(episode["reward"] for episode in group) / len(group)
    for episode in group:
        for call in episode["calls"]:
            prompt, reply = call["promptIds"], call["tokenIds"]
            logits = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
            logp = logits.log_softmax(-1)[range(len(reply)), reply].sum()
            (-(episode["reward"] - baseline) * logp / (episodes * job["maxTokens"])).backward()

after = load_file(f"{job['after']}/model.safetensors")
weights = dict(model.named_parameters())
expected = torch.cat([weight.grad.flatten() for weight in weights.values()])
moved = torch.cat([(weight.detach() - after[name]).flatten() for name, weight in weights.items()])
print(((moved / job["scale"] - expected).norm() / expected.norm()).item())
