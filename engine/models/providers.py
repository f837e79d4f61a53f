"""The providers that Flowdeck can check and call without importing LiteLLM. Any other is left to LiteLLM."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from flowdeck.engine.models import catalog


@dataclass(frozen=True)
class Provider:
    # Variables that may hold its key or its address, the usual one first.
    keys: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    # The address to use when none is set.
    default_url: str = ""
    # Empty where only LiteLLM speaks its protocol.
    protocol: Literal["chat", "messages", "ollama", ""] = ""
    # Variables that will do in place of a key.
    other_credentials: tuple[str, ...] = ()
    # A server that people run themselves, which may need no key.
    self_hosted: bool = False
    # The model of a flow that names none, when this provider's key is the first that is set.
    default_model: str = ""


def _hosted(url: str, *keys: str, default_model: str = "") -> Provider:
    return Provider(keys, (keys[0].replace("_API_KEY", "_API_BASE"),), url, "chat", default_model=default_model)


def _self_hosted(prefix: str, url: str = "") -> Provider:
    return Provider((f"{prefix}_API_KEY",), (f"{prefix}_API_BASE",), url, "chat", self_hosted=True)


# In the order in which keys choose the default model.
PROVIDERS = {
    "openai": Provider(
        ("OPENAI_API_KEY",),
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        "https://api.openai.com/v1",
        "chat",
        default_model="gpt-6-luna",
    ),
    "anthropic": Provider(
        ("ANTHROPIC_API_KEY",),
        ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
        "https://api.anthropic.com",
        "messages",
        other_credentials=("ANTHROPIC_AUTH_TOKEN",),
        default_model="claude-sonnet-5-5",
    ),
    "gemini": Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), ("GEMINI_API_BASE",), default_model="gemini-3.8-flash"),
    "deepseek": _hosted("https://api.deepseek.com", "DEEPSEEK_API_KEY", default_model="deepseek-v4-flash"),
    "mistral": _hosted("https://api.mistral.ai/v1", "MISTRAL_API_KEY", default_model="mistral-small-latest"),
    "groq": _hosted("https://api.groq.com/openai/v1", "GROQ_API_KEY", default_model="openai/gpt-oss-120b"),
    "xai": _hosted("https://api.x.ai/v1", "XAI_API_KEY", default_model="grok-4.7"),
    "cerebras": _hosted("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", default_model="gpt-oss-120b"),
    "openrouter": _hosted(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "OR_API_KEY", default_model="deepseek/deepseek-v4-flash"
    ),
    "azure": Provider(
        ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
        ("AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"),
        protocol="chat",
        other_credentials=("AZURE_AD_TOKEN", "AZURE_CLIENT_ID"),
    ),
    "dashscope": _hosted("https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    "deepinfra": _hosted("https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY"),
    "featherless_ai": _hosted("https://api.featherless.ai/v1", "FEATHERLESS_AI_API_KEY", "FEATHERLESS_API_KEY"),
    "fireworks_ai": _hosted(
        "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY", "FIREWORKSAI_API_KEY"
    ),
    "hyperbolic": _hosted("https://api.hyperbolic.xyz/v1", "HYPERBOLIC_API_KEY"),
    "moonshot": _hosted("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
    "nebius": _hosted("https://api.studio.nebius.ai/v1", "NEBIUS_API_KEY"),
    "novita": _hosted("https://api.novita.ai/v3/openai", "NOVITA_API_KEY"),
    "nvidia_nim": _hosted("https://integrate.api.nvidia.com/v1", "NVIDIA_NIM_API_KEY"),
    "perplexity": _hosted("https://api.perplexity.ai", "PERPLEXITY_API_KEY", "PERPLEXITYAI_API_KEY"),
    "sambanova": _hosted("https://api.sambanova.ai/v1", "SAMBANOVA_API_KEY"),
    "together_ai": _hosted(
        "https://api.together.ai/v1", "TOGETHER_AI_API_KEY", "TOGETHER_API_KEY", "TOGETHERAI_API_KEY"
    ),
    "vercel_ai_gateway": _hosted("https://ai-gateway.vercel.sh/v1", "VERCEL_AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"),
    "zai": _hosted("https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
    "cohere_chat": Provider(("COHERE_API_KEY", "CO_API_KEY"), ("COHERE_API_BASE",)),
    "huggingface": Provider(("HF_TOKEN", "HUGGINGFACE_API_KEY")),
    "ollama_chat": Provider(
        ("OLLAMA_API_KEY",), ("OLLAMA_API_BASE", "OLLAMA_HOST"), "http://localhost:11434", "ollama", self_hosted=True
    ),
    "lm_studio": _self_hosted("LM_STUDIO", "http://localhost:1234/v1"),
    "llamafile": _self_hosted("LLAMAFILE", "http://127.0.0.1:8080/v1"),
    "hosted_vllm": _self_hosted("HOSTED_VLLM"),
    # These find credentials in files, sign-ins or the machine's own role, so no variable is required.
    **dict.fromkeys(("bedrock", "sagemaker", "vertex_ai", "github_copilot", "chatgpt"), Provider()),
}
_PLAIN_FIELDS = {"base_url", "api_key_env", "api_base_env", "base_class", "provider_info", "supported_endpoints"}


def find_provider(name: str) -> Provider | None:
    """Looks among the providers above, and then among those that LiteLLM lists as plain Chat Completions."""
    return PROVIDERS.get(name) or _plain_providers().get(name)


@cache
def _plain_providers() -> dict[str, Provider]:
    found = {}
    for name, about in catalog.compatible_providers().items():
        speaks_chat = "/v1/chat/completions" in about.get("supported_endpoints", ["/v1/chat/completions"])
        keeps_names = about.get("param_mappings", {}).keys() <= {"max_completion_tokens"}
        if about.keys() - {"param_mappings"} <= _PLAIN_FIELDS and speaks_chat and keeps_names:
            urls = (about["api_base_env"],) if about.get("api_base_env") else ()
            found[name] = Provider((about["api_key_env"],), urls, about["base_url"].rstrip("/"), "chat")
    return found
