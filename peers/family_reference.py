"""Small random models of each family, with reference values from transformers and PEFT in fp32.

    family_reference.py --out DIR [NAME...]    writes DIR/NAME for the named models, or for all
    family_reference.py                        rewrites those that test/fixtures keeps

The files are those of model_reference.py, with `prompts` beside `completions`. The sequences form a deep tree with
forks, as an agent's calls do, and transformers runs them one at a time.
"""

import argparse
import random
from pathlib import Path

import torch
import transformers
from model_reference import FIXTURES, TEMPERATURE, add_adapter, edit_json, empty_folder, score, write_json
from safetensors.torch import load_file, save_file
from tiny_tokenizers import write_tokenizer
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

KEPT = ["qwen3_5_text", "gemma4_text", "lfm2", "qwen3_moe"]

SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 512,
    "bos_token_id": None,
    "pad_token_id": None,
}
FULL, SLIDING = "full_attention", "sliding_attention"
YARN = {"rope_type": "yarn", "rope_theta": 500.0, "factor": 16.0, "original_max_position_embeddings": 32}
QWEN3_5 = {
    "head_dim": 16,
    "layer_types": ["linear_attention", FULL],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "rope_parameters": {"rope_theta": 100.0, "partial_rotary_factor": 0.5, "mrope_section": [2, 1, 1]},
}
GEMMA3 = {
    "head_dim": 16,
    "layer_types": [SLIDING, FULL],
    "sliding_window": 7,
    "query_pre_attn_scalar": 16,
    "rope_parameters": {
        SLIDING: {"rope_type": "default", "rope_theta": 100.0},
        FULL: {"rope_type": "linear", "rope_theta": 3000.0, "factor": 8.0},
    },
}
GEMMA4 = {"head_dim": 16, "global_head_dim": 32, "sliding_window": 7, "final_logit_softcapping": 3.0}
MINISTRAL3 = {
    "head_dim": 16,
    "rope_parameters": {**YARN, "mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.3},
}
GRANITE = {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.1,
    "residual_multiplier": 0.4,
    "logits_scaling": 2.0,
}
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 300.0,
    "partial_rotary_factor": 0.75,
    "short_factor": [1.0, 1.1, 1.3, 1.6, 2.0, 3.0],
    "long_factor": [1.0, 2.0, 4.0, 8.0, 16.0, 32.0],
}
TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}

# By name: the text model's type and settings, and for a multimodal one the wrapper's type and its vision settings.
MODELS = {
    "qwen3_5_text": ("qwen3_5_text", {**QWEN3_5, "tie_word_embeddings": True}),
    "qwen3_5": (
        "qwen3_5_text",
        {**QWEN3_5, "num_hidden_layers": 4, "layer_types": None},
        "qwen3_5",
        {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32},
    ),
    "gemma3_text": ("gemma3_text", {**GEMMA3, "query_pre_attn_scalar": 24, "final_logit_softcapping": 3.0}),
    "gemma3": ("gemma3_text", GEMMA3, "gemma3", {**TOWER, "image_size": 32, "patch_size": 2}),
    "gemma4_text": (
        "gemma4_text",
        {
            **GEMMA4,
            "num_hidden_layers": 4,
            "layer_types": [SLIDING, FULL, SLIDING, FULL],
            "num_kv_shared_layers": 2,
            "use_double_wide_mlp": True,
            "hidden_size_per_layer_input": 4,
        },
    ),
    "gemma4": (
        "gemma4_text",
        {
            **GEMMA4,
            "layer_types": [SLIDING, FULL],
            "num_key_value_heads": 2,
            "num_global_key_value_heads": 1,
            "attention_k_eq_v": True,
            "hidden_size_per_layer_input": 0,
            "pad_token_id": 0,
        },
        "gemma4",
        {**TOWER, "num_key_value_heads": 2, "head_dim": 8, "position_embedding_size": 16},
    ),
    "lfm2": (
        "lfm2",
        {"num_hidden_layers": 3, "full_attn_idxs": [1], "intermediate_size": 20, "block_multiple_of": 8},
    ),
    "lfm2_bias": ("lfm2", {"full_attn_idxs": [1], "conv_bias": True, "block_auto_adjust_ff_dim": False}),
    "mistral": ("mistral", {"sliding_window": None}),
    "mistral_sliding": ("mistral", {"sliding_window": 7}),
    "ministral": ("ministral", {"head_dim": 16, "sliding_window": 7, "layer_types": [FULL, SLIDING]}),
    "mistral3": ("ministral3", MINISTRAL3, "mistral3", {**TOWER, "head_dim": 8, "image_size": 28}),
    "smollm3": ("smollm3", {"num_hidden_layers": 4}),
    "phi3": ("phi3", {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 256}),
    "phi3_sliding": ("phi3", {"sliding_window": 7}),
    "olmo2": ("olmo2", {}),
    "olmo3": (
        "olmo3",
        {
            "num_hidden_layers": 4,
            "sliding_window": 7,
            "rope_parameters": {FULL: YARN, SLIDING: {"rope_type": "default", "rope_theta": 500.0}},
        },
    ),
    "granite": ("granite", GRANITE),
    "granite4": (
        "granitemoehybrid",
        {
            **GRANITE,
            "layer_types": ["attention"] * 2,
            "num_local_experts": 0,
            "shared_intermediate_size": 24,
            "position_embedding_type": "rope",
            "mamba_n_heads": 4,
        },
    ),
    "qwen3_yarn": ("qwen3", {"head_dim": 16, "rope_parameters": YARN}),
    "qwen2_sliding": ("qwen2", {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1}),
    "qwen3_moe": (
        "qwen3_moe",
        {
            "head_dim": 16,
            "num_experts": 4,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 8,
            "norm_topk_prob": True,
            "tie_word_embeddings": True,
        },
    ),
    "qwen3_moe_mixed": (
        "qwen3_moe",
        {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 8, "decoder_sparse_step": 2},
    ),
}


def loader_for(name):
    return AutoModelForImageTextToText if len(MODELS[name]) > 2 else AutoModelForCausalLM


def write_model(name, folder):
    """Returns the size of the vocabulary. Every weight is far from its usual start, so that leaving one out shows."""
    model_type, settings, *wrapper = MODELS[name]
    tokenizer = write_tokenizer("llama", folder)
    size = tokenizer.get_vocab_size()
    text = {**SHAPE, "vocab_size": size, "eos_token_id": tokenizer.token_to_id("<|im_end|>"), **settings}
    if model_type == "gemma4_text":
        text["vocab_size_per_layer_input"] = size
    config = AutoConfig.for_model(model_type, **text)
    if wrapper:
        config = AutoConfig.for_model(wrapper[0], text_config=config.to_dict(), vision_config=wrapper[1])
    model = loader_for(name).from_config(config)
    torch.manual_seed(sum(name.encode()))
    for key, tensor in model.state_dict().items():
        if key.endswith("A_log"):
            # From heads that remember the whole input to heads that forget at once.
            tensor.copy_(torch.linspace(-4.0, 2.0, len(tensor)))
        elif tensor.ndim == 1:
            tensor.add_(0.3 * torch.randn_like(tensor))
            if model_type == "gemma4_text" and "q_norm" in key:
                # Gemma 4 leaves attention's scale to this norm. Without one, fp32 rounding alone nears the tolerance.
                tensor.mul_(len(tensor) ** -0.5)
        elif tensor.ndim > 1:
            tensor.normal_(0.0, 0.5 if "conv" in key and tensor.ndim == 3 else 0.2)
    model.to(torch.bfloat16).save_pretrained(folder)
    return size


def tree_of_calls(vocabulary):
    rng = random.Random(0)

    def tokens(count):
        return [rng.randrange(5, vocabulary) for _ in range(count)]

    prompt, reply, result, second = tokens(70), tokens(9), tokens(5), tokens(1)
    calls = [
        (prompt, reply),
        (prompt, tokens(2)),
        (prompt, reply[:1] + tokens(20)),
        (prompt + reply + result, second),
        (prompt + reply + result + second + tokens(1), tokens(6)),
        (prompt + reply[:4] + result, tokens(3)),
        (tokens(2), tokens(12)),
    ]
    return {
        "prompt": prompt,
        "prompts": [call[0] for call in calls],
        "completions": [call[1] for call in calls],
        "coefficients": [[round(rng.uniform(-1, 1), 2) for _ in call[1]] for call in calls],
        "temperature": TEMPERATURE,
    }


def gradients(model, kind, stored_names):
    """By the checkpoint's names, in which each expert stands alone and the text model may have another prefix."""
    values = {}
    is_renamed = any(name.startswith("language_model.") for name in stored_names)
    for key, parameter in model.named_parameters():
        if parameter.grad is None:
            continue
        name = key.replace(".default", "")
        if is_renamed:
            name = name.replace("model.language_model.", "language_model.model.")
        owner, _, last = name.rpartition(".")
        if not owner.endswith(".experts"):
            values[f"{kind}.{name}"] = parameter.grad
            continue
        modules = ["gate_proj", "up_proj"] if last == "gate_up_proj" else [last]
        for index, expert in enumerate(parameter.grad):
            for module, part in zip(modules, expert.chunk(len(modules))):
                values[f"{kind}.{owner}.{index}.{module}.weight"] = part
    return values


def targets_of(model):
    """Every linear module of the text model but the head. With experts, only attention."""
    names = [
        name
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear) and name != "lm_head"
    ]
    if model.config.model_type == "qwen3_moe":
        return [name for name in names if "self_attn" in name]
    return [name for name in names if "language_model" in name] or names


def write_family(name, folder):
    case = tree_of_calls(write_model(name, folder))
    stored_names = list(load_file(folder / "model.safetensors"))
    model = loader_for(name).from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()
    values = score(model, case) | gradients(model, "full", stored_names)
    model.zero_grad()
    targets = targets_of(model)
    adapted = add_adapter(model, folder / "adapter", name, 0.1, targets)
    edit_json(folder / "adapter/adapter_config.json", lambda config: config.update(target_modules=targets))
    values |= {f"lora.{key}": value for key, value in score(adapted, case).items() if "logp" in key}
    values |= gradients(adapted, "lora", stored_names)
    if name.startswith("qwen3_moe"):
        # PEFT's default also adapts the router, and all of a layer's experts with one pair.
        fused = add_adapter(adapted.unload(), folder / "fused-adapter", name, 0.1)
        values["fused.logits"] = score(fused, case)["logits"]
    tensors = {key: value.detach().contiguous().clone() for key, value in values.items()}
    save_file(tensors, folder / "reference.safetensors")
    write_json(folder / "reference.json", case)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()
    for name in args.names or (MODELS if args.out else KEPT):
        write_family(name, empty_folder((args.out or FIXTURES / "models") / name))


if __name__ == "__main__":
    main()
