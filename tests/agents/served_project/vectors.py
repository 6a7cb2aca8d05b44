"""Embeddings with one axis for food and one for everything else."""

from langchain_core.embeddings import Embeddings


def vector(text):
    return [1.0, 0.01] if "pizza" in text or "food" in text else [0.01, 1.0]


async def embed(texts):
    print("embedding", sorted(texts))
    return [vector(text) for text in texts]


class Axes(Embeddings):
    def embed_documents(self, texts):
        return [vector(text) for text in texts]

    def embed_query(self, text):
        return vector(text)


axes = Axes()
