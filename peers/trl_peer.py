"""Times the pinned TRL. Reads one job as JSON on stdin and prints one JSON result on stdout.

The job's keys are the fields of `Job`, in camelCase. A step's time spans sampling, rewards and the update.
"""

import contextlib
import json
import random
import re
import resource
import statistics
import sys
import tempfile
import time
from importlib.metadata import version
from typing import Literal

import torch
from datasets import Dataset
from peft import LoraConfig
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer


class Lora(BaseModel):
    rank: int = 16
    alpha: int = 32


class Job(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")

    method: Literal["grpo", "sft", "dpo"] = "grpo"
    model: str
    # Taken in order. Text is used as it is; messages go through the chat template.
    prompts: list[str] | list[list[dict[str, str]]]
    # The gold numbers for grpo, the completions for sft, and the chosen completions for dpo.
    answers: list[str | int | float] = []
    rejected: list[str] = []
    prompts_per_step: int = 4
    group_size: int = 8
    max_tokens: int = 64
    fixed_length: bool = False
    # What an environment answers after each reply but the last.
    observations: list[str] = []
    reward: Literal["random", "last-number"] = "random"
    lora: Lora | Literal[False] = Lora()
    learning_rate: float = 1e-4
    # Timed steps, which follow the warm-up steps.
    steps: int = 2
    warmup_steps: int = 1
    seed: int = 0
    threads: int | None = None
    device: str = "cpu"
    # bf16 holds the base weights in bf16; bf16-autocast keeps them in fp32 and multiplies in bf16.
    dtype: Literal["fp32", "bf16", "bf16-autocast"] = "fp32"
    # The most rows in one backward pass. On a CPU, larger ones take more memory and save no time.
    micro_batch: int = 2
    # On a CPU the two are level in fp32, and eager is the faster in bf16.
    attention: Literal["sdpa", "eager"] = "eager"
    static_cache: bool = False
    continuous_batching: bool = False


class Stopwatch(TrainerCallback):
    def __init__(self):
        self.step_times = []
        self.sampling_times = []

    def on_step_begin(self, *_, **__):
        self.started = time.perf_counter()

    def on_sampled(self):
        self.sampling_times.append(time.perf_counter() - self.started)

    def on_step_end(self, *_, **__):
        self.step_times.append(time.perf_counter() - self.started)


def last_number(text):
    numbers = re.findall(r"-?\d[\d,]*(?:\.\d+)?", str(text))
    return float(numbers[-1].replace(",", "")) if numbers else None


def reward_for(job, stopwatch):
    rng = random.Random(job.seed)

    def reward(completions, answer=None, **_):
        stopwatch.on_sampled()
        if job.reward == "random":
            return [rng.random() for _ in completions]
        texts = [each if isinstance(each, str) else each[-1]["content"] for each in completions]
        return [
            float(last_number(text) == last_number(gold)) for text, gold in zip(texts, answer, strict=True)
        ]

    return reward


def rollouts_for(job, tokenizer):
    """Plays the turns as TRL's own tool loop does: each one generates from the whole conversation so far."""

    def between(observation):
        """What the template puts between a reply and the next."""
        turns = [("user", "?"), ("assistant", "REPLY"), ("user", observation)]
        messages = [{"role": role, "content": content} for role, content in turns]
        text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        return tokenizer.encode(text.split("REPLY")[1], add_special_tokens=False)

    def roll_out(prompts, trainer):
        prompt_ids = tokenizer.apply_chat_template(prompts, add_generation_prompt=True)["input_ids"]
        completions = [[] for _ in prompts]
        masks = [[] for _ in prompts]
        for added in [*map(between, job.observations), []]:
            contexts = [
                prompt + completion for prompt, completion in zip(prompt_ids, completions, strict=True)
            ]
            replies = trainer._generate_single_turn(contexts, None, {}, job.group_size)[0]
            for completion, mask, reply in zip(completions, masks, replies, strict=True):
                closed = added[1:] if reply[-1] == tokenizer.eos_token_id else added
                completion += reply + closed
                mask += [1] * len(reply) + [0] * len(closed)
        return {"prompt_ids": prompt_ids, "completion_ids": completions, "logprobs": None, "env_mask": masks}

    return roll_out


def dataset_for(job):
    """Repeats the rows to fill every step, so that no batch comes short."""

    def replies(texts):
        plain = isinstance(job.prompts[0], str)
        return [str(text) if plain else [{"role": "assistant", "content": str(text)}] for text in texts]

    columns = {
        "grpo": {"answer": [str(answer) for answer in job.answers]} if job.reward == "last-number" else {},
        "sft": {"completion": replies(job.answers)},
        "dpo": {"chosen": replies(job.answers), "rejected": replies(job.rejected)},
    }[job.method]
    rows = Dataset.from_dict({"prompt": job.prompts, **columns})
    needed = job.prompts_per_step * (job.warmup_steps + job.steps)
    return rows.select([index % len(rows) for index in range(needed)])


def trainer_for(job, folder, stopwatch):
    rows = job.prompts_per_step * (job.group_size if job.method == "grpo" else 1)
    micro_batch = max(size for size in range(1, job.micro_batch + 1) if rows % size == 0)
    settings = {
        "output_dir": folder,
        "use_cpu": job.device == "cpu",
        "bf16": job.dtype == "bf16-autocast",
        "activation_checkpointing": False,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": rows // micro_batch,
        "max_steps": job.warmup_steps + job.steps,
        "learning_rate": job.learning_rate,
        "lr_scheduler_type": "constant",
        "seed": job.seed,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    dtype = torch.bfloat16 if job.dtype == "bf16" else torch.float32
    tokenizer = AutoTokenizer.from_pretrained(job.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    parts = {
        "model": AutoModelForCausalLM.from_pretrained(
            job.model, dtype=dtype, attn_implementation=job.attention
        ),
        "processing_class": tokenizer,
        "train_dataset": dataset_for(job),
        "callbacks": [stopwatch],
    }
    if job.lora:
        parts["peft_config"] = LoraConfig(
            r=job.lora.rank, lora_alpha=job.lora.alpha, target_modules="all-linear", task_type="CAUSAL_LM"
        )
    if job.method != "grpo":
        config, trainer = (SFTConfig, SFTTrainer) if job.method == "sft" else (DPOConfig, DPOTrainer)
        return trainer(
            args=config(**settings, max_length=None, train_sampling_strategy="sequential"), **parts
        )
    args = GRPOConfig(
        **settings,
        num_generations=job.group_size,
        max_completion_length=job.max_tokens,
        generation_kwargs={"min_new_tokens": job.max_tokens} if job.fixed_length else None,
        cache_implementation="static" if job.static_cache else None,
        use_transformers_continuous_batching=job.continuous_batching,
        loss_type="dr_grpo",
        scale_rewards="none",
        beta=0.0,
        shuffle_dataset=False,
    )
    if job.observations:
        parts["rollout_func"] = rollouts_for(job, tokenizer)
    return GRPOTrainer(args=args, reward_funcs=reward_for(job, stopwatch), **parts)


def run(job):
    if job.threads:
        torch.set_num_threads(job.threads)
    stopwatch = Stopwatch()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        trainer = trainer_for(job, folder, stopwatch)
        trainer.train()
    timed = [log for log in trainer.state.log_history if "loss" in log][job.warmup_steps :]
    lengths = [log["completions/mean_length"] for log in timed if job.method == "grpo"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "stepTimes": stopwatch.step_times[job.warmup_steps :],
        "samplingTimes": stopwatch.sampling_times[job.warmup_steps :],
        "meanCompletionLength": statistics.fmean(lengths) if lengths else None,
        "rewards": [log["reward"] for log in timed if job.method == "grpo"],
        "losses": [log["loss"] for log in timed],
        "peakRssBytes": peak if sys.platform == "darwin" else peak * 1024,
        "threads": torch.get_num_threads(),
        "versions": {name: version(name) for name in ("trl", "transformers", "peft", "torch")},
    }


if __name__ == "__main__":
    print(json.dumps(run(Job.model_validate_json(sys.stdin.read()))))
