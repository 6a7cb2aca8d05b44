"""A message's content as parts: LangChain's standard blocks, and OpenAI's, Anthropic's and Bedrock's own."""

from __future__ import annotations

from debugger.showing.conversation.messages import Fields, Part, fields_of, is_text, items_of, surplus, text_of, word
from forkpoint.text import printable
from forkpoint.values.stored_value import Value

DEEPEST = 3  # a tool's result is a block with blocks in it
_TEXTS = ("text", "input_text", "output_text", "")
_REASONING = ("reasoning", "thinking", "redacted_thinking", "reasoning_content")
_IMAGES = ("image", "image_url", "input_image", "image_generation_call")
_FILES = ("file", "input_file", "document", "text-plain", "audio", "input_audio", "video", "media")
_CALLS = ("tool_call", "tool_call_chunk", "tool_use", "function_call", "custom_tool_call", "invalid_tool_call")
_PROVIDERS_CALLS = ("server_tool_call", "server_tool_call_chunk", "server_tool_use", "mcp_tool_use")
_HOLDERS = ("image_url", "source", "file", "input_audio", "extras", "metadata")
_SOURCES = ("base64", "data", "file_data", "result", "url", "image_url", "file_url")
_SHOWN_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def parts_of(content: Value | None, path: str, text_kind: str, depth: int = 0) -> list[Part]:
    """`text_kind` says how a text is shown: as Markdown, or plain."""
    if content is None:
        return []
    if is_text(content):
        return [Part(text_kind, content, path)]
    if content.kind != "list" or depth >= DEEPEST:
        return [Part("data", content, path)]
    blocks = [part for key, it in items_of(content) for part in _block(it, f"{path}/{key}", text_kind, depth)]
    return [*blocks, *surplus(content, "block")]


def call_of(call: Value, path: str | None) -> Part:
    """A tool call, in `tool_calls` or in a block."""
    outer = fields_of(call)
    inner, below = (fields_of(outer["function"]), "/function") if "function" in outer else (outer, "")
    key = next((it for it in ("args", "arguments", "input") if it in inner), None)
    return Part(
        "call",
        inner[key] if key else None,
        f"{path}{below}/{key}" if path and key else None,
        word(inner, "name"),
        call_id=word(outer, "call_id", "id"),
    )


def citations_of(holder: Value | None) -> list[Part]:
    def citation(given: Value) -> Part:
        fields = fields_of(given)
        fields |= fields_of(fields.get("url_citation") or fields.get("value"))
        title = word(fields, "title", "document_title", "filename", "file_id", "source")
        if not (title or fields.keys() & {"url", "cited_text"}):
            return Part("data", given, label="citation")
        return Part("citation", fields.get("cited_text"), label=title, url=_address(text_of(fields.get("url"))))

    return [*(citation(it) for _, it in items_of(holder)), *surplus(holder, "citation")]


def picture_of(image: Value) -> Part:
    """A PIL image, of which a small copy is stored."""
    png = fields_of(image).get("png")
    return Part("image", png) if is_text(png) else Part("data", image)


def reasoning_of(block: Value) -> Part:
    fields = fields_of(block)
    fields |= fields_of(fields.get("reasoning_content"))
    found = next((fields[it] for it in ("reasoning", "thinking", "text") if text_of(fields.get(it))), None)
    if found or is_text(block):
        return Part("reasoning", found or block)
    texts = [fields_of(it).get("text") for key in ("summary", "content") for _, it in items_of(fields.get(key))]
    if any(map(text_of, texts)):
        only = texts[0] if len(texts) == 1 else block
        return Part("reasoning", only, excerpt="\n\n".join(map(text_of, texts)))
    return Part("note", label="The model reasoned here. Its provider gave no text of that.")


def _block(block: Value, path: str, text_kind: str, depth: int) -> list[Part]:
    if is_text(block):
        return [Part(text_kind, block, path)]
    fields = fields_of(block)
    kind = word(fields, "type")
    if kind in _TEXTS and is_text(fields.get("text")):
        cited = citations_of(fields.get("annotations") or fields.get("citations"))
        return [Part(text_kind, fields["text"], f"{path}/text"), *cited]
    if kind in _REASONING:
        return [reasoning_of(block)]
    if kind == "refusal" and is_text(fields.get("refusal")):
        return [Part("refusal", fields["refusal"])]
    if kind in _CALLS:
        return [call_of(block, path)]
    if kind in _PROVIDERS_CALLS:
        call = call_of(block, None)
        call.tag, call.call_id = "run by the provider", ""
        return [call]
    if kind == "tool_result":
        failed = "is_error" in fields and fields["is_error"].scalar
        title = Part("note", label="A tool failed:" if failed else "A tool's result:")
        return [title, *parts_of(fields.get("content"), f"{path}/content", "plain", depth + 1)]
    if kind in (*_IMAGES, *_FILES) and (attached := _attached(kind, fields)):
        return [attached]
    return [Part("data", block, label=kind.replace("_", " "))]


def _attached(kind: str, fields: Fields) -> Part | None:
    if "png" in fields_of(fields.get("image")):
        return picture_of(fields["image"])
    for holder in _HOLDERS:
        fields = {**fields_of(fields.get(holder)), **fields}
    name, media = word(fields, "filename", "title", "name"), word(fields, "mime_type", "media_type", "format")
    is_written = "text" in (word(fields_of(fields.get("source")), "type"), word(fields, "source_type"))
    keys = ("text", "data", "url") if is_written else ("text",)
    if written := next((fields[it] for it in keys if is_text(fields.get(it))), None):
        return Part("plain", written, label=name or "document")
    key = next((it for it in _SOURCES if is_text(fields.get(it))), None)
    what = "image" if kind in _IMAGES else "audio" if "audio" in kind else "video" if kind == "video" else "file"
    if key is None:
        kept = word(fields, "file_id", "id")
        return Part("file", label=f"{name or what}, kept by the provider as {kept}") if kept else None
    start = text_of(fields[key])[:4000]
    if start.startswith("data:"):
        media = printable(start[5:100].partition(",")[0].partition(";")[0])
    elif key.endswith("url"):
        return Part("file", label=name or what, url=_address(start))
    if what == "image" and (media in _SHOWN_IMAGES or "/" not in media):
        return Part("image", fields[key], label=name)
    return Part("file", fields[key], label=name or what, tag=media)


def _address(url: str) -> str:
    return printable(url[:4000])
