"""Answers from documents: a provider's own client, a retriever in a node and in a tool, and a request to the shop."""

import os
from typing import Any, TypedDict

import requests
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.tools import tool
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.graph import START, StateGraph

SEPARATOR = " "
SERVER = os.environ["RETRIEVAL_SERVER"]


class Embedder(Embeddings):
    model, base_url = "text-embedding-3-small", SERVER

    def embed_documents(self, texts):
        found = requests.post(f"{SERVER}/v1/embeddings", json={"model": self.model, "input": texts}).json()
        return [it["embedding"] for it in found["data"]]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


store = InMemoryVectorStore(Embedder())
store.add_documents(
    [Document("returns take 30 days", metadata={"year": 2026}), Document("shipping is free", metadata={"year": 2021})],
    ids=["returns", "shipping"],
)
retriever = store.as_retriever(search_kwargs={"k": 1})


@tool
def search(query: str) -> str:
    """Searches the documents."""
    return SEPARATOR.join(it.page_content for it in retriever.invoke(query))


class State(TypedDict, total=False):
    question: str
    query: str
    sources: Any
    scored: Any
    answer: str
    ticket: int


def rewrite(state):
    asked = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": state["question"]}]}
    reply = requests.post(f"{SERVER}/v1/chat/completions", json=asked).json()
    return {"query": reply["choices"][0]["message"]["content"]}


def cite(state):
    scored = store.similarity_search_with_score(state["query"], k=2)
    return {"sources": retriever.invoke(state["query"]), "scored": [[it.id, score] for it, score in scored]}


def answer(state):
    return {"answer": search.invoke(state["query"])}


def file_ticket(state):
    return {"ticket": requests.post(f"{SERVER}/tickets", json={"text": state["answer"]}).json()["id"]}


graph = StateGraph(State).add_sequence([rewrite, cite, answer, file_ticket]).add_edge(START, "rewrite").compile()
