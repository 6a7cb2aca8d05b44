// Shortens long names where they are alike, and keeps the words that tell them apart.

const LONGEST = 24;
const wordsOf = (name) => name.match(/[^\p{L}\p{N}]*(?:\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{N}]+|\p{L}+)|[^\p{L}\p{N}]+$/gu) ?? [];
const plain = (word) => word.replace(/^[^\p{L}\p{N}]+/u, "");
const without = (words, dropped) => words.map((word) => (dropped.has(plain(word)) ? "\0" : word)).join("").replace(/\0+[._ -]?/g, "…");

// The short form of each name that has one. No two are the same.
export function shortNames(given) {
  const names = [...new Set(given)];
  const words = new Map(names.map((name) => [name, wordsOf(name)]));
  const counts = new Map();
  for (const own of words.values()) for (const word of new Set(own.map(plain))) counts.set(word, (counts.get(word) ?? 0) + 1);
  const saved = (word) => counts.get(word) * word.length;
  const short = new Map();
  for (const name of names.filter((it) => it.length > LONGEST)) {
    const own = words.get(name);
    const shared = [...new Set(own.map(plain))].filter((word) => counts.get(word) > 1 && word.length > 1);
    const dropped = new Set();
    for (const word of shared.sort((a, b) => saved(b) - saved(a))) {
      if (without(own, dropped).length <= LONGEST) break;
      const text = without(own, dropped.add(word));
      if (text === "…" || names.some((other) => other !== name && without(words.get(other), dropped) === text)) dropped.delete(word);
    }
    if (dropped.size) short.set(name, without(own, dropped));
  }
  const texts = [...short.values()];
  return new Map([...short].filter(([, text]) => texts.indexOf(text) === texts.lastIndexOf(text)));
}

let known = { key: "", short: new Map() };

// Each element ends with the names of one step, as in "a, b ×3". `others` gives the names that may yet show.
export function shortenIn(elements, others = () => []) {
  const long = [...elements].filter(({ lastChild }) => lastChild?.data?.length > LONGEST && !lastChild.data.includes("…"));
  if (!long.length) return;
  const partsOf = (element) => element.lastChild.data.split(/(, | › | ×\d+)/);
  const names = [...new Set([...others(), ...long.flatMap((element) => partsOf(element).filter((_, index) => index % 2 === 0))])].sort();
  if (known.key !== names.join()) known = { key: names.join(), short: shortNames(names) };
  for (const element of long) {
    const text = partsOf(element).map((part) => known.short.get(part) ?? part).join("");
    element.title ||= element.textContent;
    if (text !== element.lastChild.data) element.lastChild.data = text;
  }
}
