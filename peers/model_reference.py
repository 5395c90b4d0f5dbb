"""Reference values from transformers and PEFT, in fp32.

    model_reference.py                                     rewrites the small models in test/fixtures
    model_reference.py --model ID --out DIR                the same references for any model
    model_reference.py --model ID [--adapter DIR] --ids '[1, 2]'    prints the last position's logits

reference.json holds tokenizer and chat cases, `prompt`, two `completions`, their per-token `coefficients` and a
`temperature`. reference.safetensors holds `logits` (last 4 positions of the prompt and first completion),
`logp.N` and `entropy.N` at the temperature, `lora.logp.N` under adapter/, and the gradients of the sum of
coefficient times logp, as `full.NAME` (no adapter) and `lora.NAME`.
"""

import argparse
import json
import random
import re
import shutil
from pathlib import Path

import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import save_file
from tiny_tokenizers import write_tokenizer
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

FIXTURES = Path(__file__).resolve().parent.parent / "test/fixtures"
TEMPERATURE = 0.7

TEXTS = [
    "",
    "The cat's 12 hats: it's what I'LL say.",
    "1234567 + 12,345.60 = -7e10",
    "  the\t\tend \r\n\r\n    x  \n\n",
    " ² ½ ٣ x² 3½ Ⅻ",
    "e\u0301 é 日本語 👩‍👧 𝒳",
    "\ufeff! \ufeff! \u0085! \u00a0\u2028\x00\x7f",
    "<think>\n1 .</think> a <|im_end|> b<|endoftext|></s>",
    "constructor __proto__",
]
QUESTION = {"role": "user", "content": "12 + 34?"}
DIALOGUE = [
    {"role": "system", "content": " Add. "},
    {"role": "user", "content": "1 + é?"},
    {"role": "assistant", "content": "<think>\nno\n</think>\n\nthe 2"},
    QUESTION,
]

DECODER = {
    "hidden_size": 32,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-3,
    "tie_word_embeddings": True,
}
# An original length of 32 puts frequencies in each of the scaling's three bands.
LLAMA3_SCALING = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA3_SCALING["original_max_position_embeddings"] = 32
FAMILIES = {
    "llama": {
        "config": {**DECODER, "model_type": "llama", "rope_theta": 1000.0},
        "dtype": torch.float32,
        "eos": ["<|im_end|>"],
    },
    "llama3": {
        "config": {
            **DECODER,
            "model_type": "llama",
            "tie_word_embeddings": False,
            "rope_theta": 500.0,
            "rope_scaling": LLAMA3_SCALING,
        },
        "dtype": torch.bfloat16,
        "eos": ["<|end_of_text|>", "<|eom_id|>", "<|eot_id|>"],
        "old_spelling": True,
    },
    "qwen2": {
        "config": {**DECODER, "model_type": "qwen2", "intermediate_size": 40, "rope_theta": 300.0},
        "dtype": torch.bfloat16,
        "eos": ["<|endoftext|>"],
        "old_spelling": True,
        "shard": "30KB",
        "padding": 8,
    },
    "qwen3": {
        "config": {
            **DECODER,
            "model_type": "qwen3",
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": 16,
            "rope_theta": 2000.0,
        },
        "dtype": torch.bfloat16,
        "eos": ["<|im_end|>", "<|endoftext|>"],
        "padding": 8,
    },
    "gpt2": {
        "config": {
            "model_type": "gpt2",
            "n_embd": 32,
            "n_inner": 40,
            "n_layer": 2,
            "n_head": 2,
            "n_positions": 128,
            "layer_norm_epsilon": 1e-3,
        },
        "dtype": torch.float16,
        "eos": ["<|endoftext|>"],
    },
}


def edit_json(path, edit):
    value = json.loads(path.read_text())
    edit(value)
    path.write_text(json.dumps(value, indent=2, sort_keys=True) + "\n")


def use_old_spelling(config):
    rope = config.pop("rope_parameters")
    config["rope_theta"] = rope.pop("rope_theta")
    config["rope_scaling"] = None if rope["rope_type"] == "default" else rope
    config["torch_dtype"] = config.pop("dtype")
    config.pop("head_dim", None)


def write_model(family, folder):
    """Weights, norms and biases lie far from their usual starting values, so that leaving one out shows."""
    spec = FAMILIES[family]
    tokenizer = write_tokenizer(family, folder)
    eos = [tokenizer.token_to_id(token) for token in spec["eos"]]
    config = AutoConfig.for_model(
        **spec["config"],
        vocab_size=tokenizer.get_vocab_size() + spec.get("padding", 0),
        bos_token_id=None,
        eos_token_id=eos[0],
    )
    model = AutoModelForCausalLM.from_config(config)
    torch.manual_seed(list(FAMILIES).index(family))
    for name, parameter in model.named_parameters():
        is_gain = parameter.ndim == 1 and name.endswith("weight")
        parameter.data.normal_(1.0 if is_gain else 0.0, 0.3 if parameter.ndim == 1 else 0.2)
    model.generation_config.eos_token_id = eos if len(eos) > 1 else eos[0]
    model.to(spec["dtype"]).save_pretrained(folder, max_shard_size=spec.get("shard", "1GB"))
    if spec.get("old_spelling"):
        edit_json(folder / "config.json", use_old_spelling)


def text_cases(tokenizer, texts):
    def chat(messages, options, generation_prompt=True):
        text = tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=generation_prompt,
            date_string="26 Jul 2024",
            **options,
        )
        ids = tokenizer.encode(text, add_special_tokens=False)
        return {"messages": messages, "options": options, "text": text, "ids": ids}

    encoded = [(text, tokenizer.encode(text, add_special_tokens=False)) for text in texts]
    cases = {
        "texts": [
            {"text": text, "ids": ids, "decoded": tokenizer.decode(ids, clean_up_tokenization_spaces=False)}
            for text, ids in encoded
        ],
        "plain": {"text": TEXTS[1], "ids": tokenizer.encode(TEXTS[1])},
        "chats": [],
        "conversations": [],
    }
    if tokenizer.chat_template:
        cases["chats"] = [
            chat([QUESTION], {}),
            chat([QUESTION], {"enable_thinking": False}),
            chat(DIALOGUE, {}),
        ]
        cases["conversations"] = [chat([*DIALOGUE, {"role": "assistant", "content": "46"}], {}, False)]
    return cases


def shuffled_texts(count):
    """Awkward characters beside each other in every order."""
    pieces = [*"".join(TEXTS), *" ".join(TEXTS).split(" "), *" " * 40]
    rng = random.Random(0)
    return ["".join(rng.choices(pieces, k=12)) for _ in range(count)]


def load_tokenizer(model):
    """Splits text as tokenizer.json says, which is how the model was trained.

    AutoTokenizer puts its class's own splitting in its place, and for SmolLM2 that loses the step for digits.
    """
    tokenizer = AutoTokenizer.from_pretrained(model)
    as_published = PreTrainedTokenizerFast.from_pretrained(model).backend_tokenizer
    tokenizer.backend_tokenizer.pre_tokenizer = as_published.pre_tokenizer
    return tokenizer


def load(model):
    return AutoModelForCausalLM.from_pretrained(
        model, dtype=torch.float32, attn_implementation="eager"
    ).eval()


def score(model, case):
    """Returns logits, log-probs and entropies, and leaves the gradients on the model."""
    values = {}
    for index, (completion, coefficients) in enumerate(zip(case["completions"], case["coefficients"])):
        prompt = case["prompts"][index] if "prompts" in case else case["prompt"]
        logits = model(torch.tensor([prompt + completion])).logits[0]
        logps = torch.log_softmax(logits[len(prompt) - 1 : -1] / TEMPERATURE, -1)
        chosen = logps[range(len(completion)), completion]
        (chosen * torch.tensor(coefficients)).sum().backward()
        values.setdefault("logits", logits[-4:])
        values[f"logp.{index}"] = chosen
        values[f"entropy.{index}"] = -(logps.exp() * logps).sum(-1)
    return values


def add_adapter(model, folder, name, scale, targets="all-linear"):
    torch.manual_seed(100)
    config = LoraConfig(
        r=4,
        lora_alpha=8,
        target_modules=targets,
        task_type="CAUSAL_LM",
        fan_in_fan_out=model.config.model_type == "gpt2",
    )
    adapted = get_peft_model(model, config).eval()
    for parameter_name, parameter in adapted.named_parameters():
        if "lora_B" in parameter_name:
            parameter.data.normal_(0.0, scale)
    adapted.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()

    def make_reproducible(config):
        targets = sorted({target.split(".")[-1] for target in config["target_modules"]})
        config.update(base_model_name_or_path=name, target_modules=targets)

    edit_json(folder / "adapter_config.json", make_reproducible)
    return adapted


def write_json(path, value):
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n")


def write_references(source, folder, *, small):
    tokenizer = load_tokenizer(source)
    case = text_cases(tokenizer, TEXTS if small else TEXTS + shuffled_texts(500))
    answers = ["the answer is 46, I say.", "12 hats"]
    completions = [tokenizer.encode(answer, add_special_tokens=False) for answer in answers]
    completions[0].append(tokenizer.eos_token_id)
    rng = random.Random(0)
    case |= {
        "prompt": (case["chats"][0] if case["chats"] else case["plain"])["ids"],
        "completions": completions,
        "coefficients": [[round(rng.uniform(-1, 1), 2) for _ in ids] for ids in completions],
        "temperature": TEMPERATURE,
    }

    model = load(source)
    last = model.config.num_hidden_layers - 1
    few_layers = re.compile(rf"\.(layers|h)\.(0|{last})\.|model\.norm\.|\.ln_f\.")

    def gradients(model, prefix):
        return {
            f"{prefix}.{name.replace('.default', '')}": parameter.grad
            for name, parameter in model.named_parameters()
            if parameter.requires_grad and (small or few_layers.search(name))
        }

    values = score(model, case) | gradients(model, "full")
    model.zero_grad()
    adapted = add_adapter(model, folder / "adapter", folder.name if small else source, 0.1 if small else 0.01)
    values |= {f"lora.{name}": value for name, value in score(adapted, case).items() if "logp" in name}
    values |= gradients(adapted, "lora")
    tensors = {name: value.detach().contiguous().clone() for name, value in values.items()}
    save_file(tensors, folder / "reference.safetensors")
    write_json(folder / "reference.json", case)


def empty_folder(path):
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


def write_fixtures():
    for family in FAMILIES:
        folder = empty_folder(FIXTURES / "models" / family)
        write_model(family, folder)
        write_references(folder, folder, small=True)
    folder = empty_folder(FIXTURES / "tokenizers/sentencepiece")
    write_tokenizer("sentencepiece", folder)
    write_json(folder / "reference.json", text_cases(load_tokenizer(folder), TEXTS))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", help="a hub id or folder")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--text-only", action="store_true", help="with --out: only tokenizer and chat cases")
    parser.add_argument("--adapter")
    parser.add_argument("--ids", type=json.loads)
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()
    if not args.model:
        write_fixtures()
    elif args.ids:
        model = load(args.model)
        if args.adapter:
            model = PeftModel.from_pretrained(model, args.adapter).eval()
        with torch.no_grad():
            print(json.dumps(model(torch.tensor([args.ids])).logits[0, -1].tolist()))
    elif args.out:
        args.out.mkdir(parents=True, exist_ok=True)
        if args.text_only:
            cases = text_cases(load_tokenizer(args.model), TEXTS + shuffled_texts(500))
            write_json(args.out / "reference.json", cases)
        else:
            write_references(args.model, args.out, small=False)
    else:
        parser.error("--model needs --out or --ids")


if __name__ == "__main__":
    main()
