"""The providers that an override can name, and what each needs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    langchain_module: str
    langchain_class: str
    litellm_prefix: str
    keys: tuple[str, ...] = ()  # the variables, of which it needs one


# By the names that LangChain's `init_chat_model` has for them. That is in a package which an agent may not have.
PROVIDERS = {
    "openai": Provider("langchain_openai", "ChatOpenAI", "openai", ("OPENAI_API_KEY",)),
    "azure_openai": Provider(
        "langchain_openai", "AzureChatOpenAI", "azure", ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    ),
    "anthropic": Provider("langchain_anthropic", "ChatAnthropic", "anthropic", ("ANTHROPIC_API_KEY",)),
    "google_genai": Provider(
        "langchain_google_genai", "ChatGoogleGenerativeAI", "gemini", ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    ),
    "google_vertexai": Provider("langchain_google_vertexai", "ChatVertexAI", "vertex_ai"),
    "bedrock_converse": Provider("langchain_aws", "ChatBedrockConverse", "bedrock"),
    "ollama": Provider("langchain_ollama", "ChatOllama", "ollama_chat"),
    "groq": Provider("langchain_groq", "ChatGroq", "groq", ("GROQ_API_KEY",)),
    "mistralai": Provider("langchain_mistralai", "ChatMistralAI", "mistral", ("MISTRAL_API_KEY",)),
    "deepseek": Provider("langchain_deepseek", "ChatDeepSeek", "deepseek", ("DEEPSEEK_API_KEY",)),
    "xai": Provider("langchain_xai", "ChatXAI", "xai", ("XAI_API_KEY",)),
    "together": Provider("langchain_together", "ChatTogether", "together_ai", ("TOGETHER_API_KEY",)),
    "fireworks": Provider("langchain_fireworks", "ChatFireworks", "fireworks_ai", ("FIREWORKS_API_KEY",)),
    "cohere": Provider("langchain_cohere", "ChatCohere", "cohere_chat", ("COHERE_API_KEY",)),
    "openrouter": Provider("langchain_openrouter", "ChatOpenRouter", "openrouter", ("OPENROUTER_API_KEY",)),
}


def model_in(text: str) -> dict[str, str]:
    """The override for `MODEL` or `PROVIDER:MODEL`. A model's own name may have a colon too."""
    provider, _, name = (it.strip() for it in text.partition(":"))
    if provider in PROVIDERS and name:
        return {"model": name, "provider": provider}
    return {"model": text.strip()} if text.strip() else {}
