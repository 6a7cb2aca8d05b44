"""It embeds its documents, reads its settings and gets a token as it is imported, with the real clients."""

import os

import httpx
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

SHOP, SECRET = os.environ["SHOP"], os.environ["SHOP_CLIENT_SECRET"]
PAGE = httpx.get(f"{SHOP}/docs/first").json()["path"]
httpx.post(f"{SHOP}/register", json={"name": "indexed"})
embeddings = OpenAIEmbeddings(check_embedding_ctx_length=False, base_url=f"{SHOP}/v1")
store = InMemoryVectorStore.from_texts(["returns", "shipping"], embeddings)
model = ChatOpenAI(model="gpt-4o-mini")


def answer(state):
    token = httpx.post(f"{SHOP}/oauth/token", data={"grant_type": "client_credentials", "client_secret": SECRET}).json()
    httpx.get(f"{SHOP}/visit", headers={"Authorization": f"Bearer {token['access_token']}"})
    found = store.similarity_search("returns", k=1)[0].page_content
    memory = get_store().search(("notes",), query="returns")
    get_store().put(("notes",), str(len(memory)), {"text": f"returns {len(memory)}"})
    return {"messages": model.invoke(f"{PAGE} {found} {[it.key for it in memory]}")}


notes = InMemoryStore(index={"embed": embeddings, "dims": 2})
graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(store=notes)
