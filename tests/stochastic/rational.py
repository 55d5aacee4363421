"""Random chains written state by state, and their values in exact fractions. No product code is used."""

from dataclasses import dataclass
from fractions import Fraction
from math import inf


def solve(rows, right):
    """Gauss-Jordan elimination."""
    table = [[*row, value] for row, value in zip(rows, right, strict=True)]
    for column in range(len(table)):
        pivot = next(index for index in range(column, len(table)) if table[index][column])
        table[column], table[pivot] = table[pivot], table[column]
        table[column] = top = [entry / table[column][column] for entry in table[column]]
        for index, row in enumerate(table):
            if index != column and row[column]:
                table[index] = [entry - row[column] * other for entry, other in zip(row, top, strict=True)]
    return [row[-1] for row in table]


@dataclass
class RationalChain:
    text: str
    discrete: bool
    weights: list
    """For each state, the rate or probability to each state."""
    state_rewards: list
    rates: list
    """Those, and the mean rewards of transitions."""
    hold: set
    target: set

    @property
    def states(self):
        return range(len(self.weights))

    def reached_from(self, state, through=None):
        seen, stack = {state}, [state]
        while stack:
            if (here := stack.pop()) in (self.states if through is None else through):
                fresh = {other for other in self.states if self.weights[here][other]} - seen
                seen |= fresh
                stack += fresh
        return seen

    def earned(self, inside, rates, outside):
        """What is earned inside, and then the value of the first state outside."""
        rows = [
            [
                (i == j) * sum(self.weights[i]) - self.weights[i][j] if i in inside else Fraction(i == j)
                for j in self.states
            ]
            for i in self.states
        ]
        return solve(rows, [rates[i] if i in inside else outside[i] for i in self.states])

    def until(self, hold, target):
        inside = {s for s in hold - target if self.reached_from(s, hold - target) & target}
        return self.earned(inside, [0] * len(self.states), [s in target for s in self.states])

    def reward_until(self, target):
        sure = {s for s, chance in enumerate(self.until(set(self.states), target)) if chance == 1}
        values = self.earned(sure - target, self.rates, [0] * len(self.states))
        return [values[s] if s in sure else inf for s in self.states]

    def long_run(self, rates):
        averages = {}
        for state in self.states:
            members = sorted(self.reached_from(state))
            if state not in averages and all(state in self.reached_from(other) for other in members):
                balance = [
                    [self.weights[i][j] - (i == j) * sum(self.weights[i]) for i in members]
                    for j in members[1:]
                ]
                shares = solve([[Fraction(1)] * len(members), *balance], [1] + [0] * len(balance))
                averages |= dict.fromkeys(
                    members, sum(share * rates[s] for share, s in zip(shares, members, strict=True))
                )
        return self.earned(set(self.states) - averages.keys(), [0] * len(self.states), averages)

    def step(self, values):
        return [sum(w * v for w, v in zip(row, values, strict=True)) / sum(row) for row in self.weights]

    def values(self):
        """By property, its value in each state."""
        everything, indicator = set(self.states), [Fraction(s in self.target) for s in self.states]
        found = {
            'P=? [ "hold" U "target" ]': self.until(self.hold, self.target),
            'P=? [ G "hold" ]': [1 - chance for chance in self.until(everything, everything - self.hold)],
            'P=? [ X "target" ]': self.step(indicator),
            'R=? [ F "target" ]': self.reward_until(self.target),
            'S=? [ "target" ]': self.long_run(indicator),
            "R=? [ S ]": self.long_run(self.rates),
        }
        if self.discrete:
            until, instant, total = indicator, self.state_rewards, [0] * len(self.states)
            for _ in range(6):
                until = [
                    1 if s in self.target else (s in self.hold) * v for s, v in enumerate(self.step(until))
                ]
                instant = self.step(instant)
                total = [rate + later for rate, later in zip(self.rates, self.step(total), strict=True)]
            found |= {'P=? [ "hold" U<=6 "target" ]': until, "R=? [ I=6 ]": instant, "R=? [ C<=6 ]": total}
        return found


def rational_chain(rng, discrete, size=8, spread=1):
    """Weights range over `spread` powers of ten. Every state is initial."""
    lines, rewards, weights, state_rewards, rates = [], [], [], [], []
    for state in range(size):
        targets = [state] if rng.random() < 0.12 else rng.choices(range(size), k=rng.randint(1, 3))
        parts = [rng.randint(1, 9) * 10 ** rng.randrange(spread) for _ in targets]
        whole = sum(parts) if discrete else 10 ** (spread - 1)
        branches = " + ".join(
            f"{part}.0/{whole}.0 : (s'={t})" for part, t in zip(parts, targets, strict=True)
        )
        lines.append(f"[a{state}] s={state} -> {branches};")
        weights.append(
            [
                Fraction(sum(p for p, t in zip(parts, targets, strict=True) if t == j), whole)
                for j in range(size)
            ]
        )
        staying, leaving = rng.choice([0, 0, 1, 5]), rng.choice([0, 0, 2])
        rewards.append(f"s={state} : {staying}; [a{state}] true : {leaving};")
        state_rewards.append(Fraction(staying))
        rates.append(staying + leaving * sum(weights[-1]))
    hold, target = (set(rng.sample(range(size), count)) for count in (size - 1, 2))
    labels = [
        f'label "{name}" = {" | ".join(f"s={s}" for s in states)};'
        for name, states in (("hold", hold), ("target", target))
    ]
    head = ["dtmc" if discrete else "ctmc", "module m", f"s : [0..{size - 1}];"]
    text = "\n".join(
        [*head, *lines, "endmodule", "init true endinit", *labels, "rewards", *rewards, "endrewards"]
    )
    return RationalChain(text, discrete, weights, state_rewards, rates, hold, target)
