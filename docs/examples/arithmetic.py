"""Reasoning as search: a language model proposes the steps that make a target from four numbers.

    pip install -e ".[language]" && python docs/examples/arithmetic.py

Each step joins two of the numbers. Decoding is held to legal steps, and the program does the
arithmetic. A call is one step proposed or one state judged. Every method may check a final answer.
"""

import argparse
import copy
import functools
import itertools
import operator
import os
import random
from collections import defaultdict
from typing import NamedTuple

import muzero

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
TO_PROPOSE = """Combine two of the numbers to get closer to making the target.
Target 24 from 2 3 4 6: 4 * 6
Target 17 from 3 4 5: 3 * 4
Target 17 from 5 12: 5 + 12
Target 31 from 1 4 5 7: 5 * 7
Target 9 from 2 11: 11 - 2
"""
TO_JUDGE = """Can the target be made from all of the numbers with +, - and *?
Target 17 from 5 12: yes
Target 40 from 2 3: no
Target 24 from 2 3 4: yes
Target 53 from 1 2 8: no
"""


class State(NamedTuple):
    target: int
    numbers: tuple[int, ...]
    steps: tuple[str, ...] = ()

    def __str__(self):
        return f"Target {self.target} from {' '.join(map(str, self.numbers))}:"

    def is_final(self):
        return len(self.numbers) == 1

    def successors(self):
        """The next state for the text of each legal step."""
        found = {}
        for a, b, *rest in itertools.permutations(self.numbers):
            for sign, operation in OPERATIONS.items():
                if (result := operation(a, b)) >= 0:
                    step, numbers = f"{a} {sign} {b}", tuple(sorted([*rest, result]))
                    found[step] = State(self.target, numbers, (*self.steps, step))
        return found


def puzzle(rng):
    start = end = State(0, tuple(sorted(rng.choices(range(1, 10), k=4))))
    while not end.is_final():
        end = rng.choice(list(end.successors().values()))
    return start._replace(target=end.numbers[0]) if 10 <= end.numbers[0] < 100 else puzzle(rng)


class LanguageModel:
    def __init__(self, name):
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        torch.set_grad_enabled(False)
        self.tokenizer, self.rng = AutoTokenizer.from_pretrained(name), random.Random(0)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.prompts = {
            prompt: self.model(torch.tensor([self.tokens(prompt)])).cache
            for prompt in (TO_PROPOSE, TO_JUDGE)
        }
        self.odds = functools.lru_cache(500)(self._odds)

    def write(self, states, choices, greedy=False):
        """For each state, one of its `choices`."""
        return [self._write(*pair, greedy) for pair in zip(states, choices, strict=True)]

    def judge(self, states):
        """As a step-level reward model: the probability of "yes" against "no"."""
        (yes,), (no,) = self.tokens(" yes"), self.tokens(" no")
        odds = [self.odds(TO_JUDGE, self.tokens(str(state))) for state in states]
        return [float(p[yes] / (p[yes] + p[no])) for p in odds]

    def tokens(self, text):
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))

    def _write(self, state, texts, greedy):
        """Token by token. The model is asked only where the texts that are left differ."""
        left = {self.tokens(f"{state} {text}\n"): text for text in texts}
        while len(left) > 1:
            said = os.path.commonprefix(list(left))
            allowed = sorted({tokens[len(said)] for tokens in left})
            odds = self.odds(TO_PROPOSE, said)[allowed]
            token = allowed[odds.argmax()] if greedy else self.rng.choices(allowed, odds)[0]
            left = {tokens: text for tokens, text in left.items() if tokens[len(said)] == token}
        return left.popitem()[1]

    def _odds(self, prompt, tokens):
        import torch

        read = copy.deepcopy(self.prompts[prompt])
        output = self.model(torch.tensor([tokens]), cache=read, logits_to_keep=1)
        return output.logits[0, -1].double().softmax(-1).numpy()


class NoModel:
    """The control: any legal step is as likely as another."""

    def __init__(self):
        self.rng = random.Random(0)

    def write(self, states, choices, greedy=False):
        return [self.rng.choice(texts) for texts in choices]


def nearness(state):
    """A step-level reward without a model: how near the target the closest number is."""
    return 1 / (1 + min(abs(number - state.target) for number in state.numbers))


def by_decoding(model, start, tries, greedy=False):
    states = [start] * tries
    while not states[0].is_final():
        nexts = [state.successors() for state in states]
        steps = model.write(states, [list(by_step) for by_step in nexts], greedy)
        states = [by_step[step] for by_step, step in zip(nexts, steps, strict=True)]
    return max(states, key=nearness)


def by_search(model, start, calls, judged=False):
    tried, left = defaultdict(set), calls

    def within_budget(states):
        nonlocal left
        afforded = states[:left]
        left -= len(afforded)
        return afforded

    def propose(states):
        """One step for each state, which it has not had before."""
        choices = {s: [step for step in s.successors() if step not in tried[s]] for s in states}
        rows = within_budget([row for row, state in enumerate(states) if choices[state]])
        asked, proposals = [states[row] for row in rows], [[] for _ in states]
        steps = model.write(asked, [choices[state] for state in asked]) if asked else []
        for row, state, step in zip(rows, asked, steps, strict=True):
            tried[state].add(step)
            proposals[row].append(state.successors()[step])
        return proposals

    def score(states):
        asked = within_budget([state for state in states if judged and not state.is_final()])
        verdicts = dict(zip(asked, model.judge(asked), strict=True)) if asked else {}
        return [verdicts.get(state, nearness(state)) for state in states]

    search = muzero.StateSearch(
        start, propose, score, State.is_final, sampled=True, batch=1, max_children=36, max_nodes=999
    )
    search.run(until=lambda: left == 0 or (search.best is not None and search.best.score == 1))
    return search.best.state if search.best else start


def main(model, puzzles, calls):
    model, control, rng = LanguageModel(model), NoModel(), random.Random(0)
    starts = [puzzle(rng) for _ in range(puzzles)]
    methods = {
        "Greedy decoding": lambda start: by_decoding(model, start, 1, greedy=True),
        "The best of whole samples": lambda start: by_decoding(model, start, calls // 3),
        "Search, scored by nearness": lambda start: by_search(model, start, calls),
        "Search, judged by the model": lambda start: by_search(model, start, calls, judged=True),
        "Whole samples, of random steps": lambda start: by_decoding(control, start, calls // 3),
        "Search by nearness, of random steps": lambda start: by_search(control, start, calls),
    }
    ends = [{name: method(start) for name, method in methods.items()} for start in starts]
    for name in methods:
        solved = [end[name] for end in ends if end[name].numbers == (end[name].target,)]
        example = f", such as {solved[0].target} by {', '.join(solved[0].steps)}" if solved else ""
        print(f"{name}: {len(solved)} of {puzzles}{example}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a folder"
    )
    parser.add_argument("--puzzles", type=int, default=30)
    parser.add_argument("--calls", type=int, default=24, help="for each puzzle; 3 or more")
    main(**vars(parser.parse_args()))
