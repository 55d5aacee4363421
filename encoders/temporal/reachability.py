"""Questions about steps and about fair paths, each put as: can the system reach this state?

A fair lasso is found by saving the state at which its loop begins (Biere, Artho and Schuppan). That there is
no fair path is proved by bounding how often all fairness conditions can be met (k-liveness; Claessen and
Sörensson), which is sound for integers and reals too, where a fair path need not be a lasso.
"""

from dataclasses import dataclass, replace

from encoders.transition.monitors import Extension
from encoders.transition.system import Goal, System, Term


@dataclass(frozen=True)
class Lasso(Goal):
    """A path to the target is a fair lasso; its last state repeats an earlier one."""

    looping: str
    """The variable that is true in the states after that earlier one."""
    closed: str
    """The variable that is true in the target."""


def step_goal(system: System, step: Term) -> Goal:
    """The target is the state after a step that satisfies the term, which may read inputs and next states."""
    extension = Extension(system, "step")
    taken = extension.flag()
    extension.assign(taken, step)
    return Goal(extension.system(), taken.now)


def invariant_goal(system: System, term: Term) -> Goal:
    """The target is where the term fails or, if it reads inputs or next values, the state after."""
    bad, read = system.env.formula_manager.Not(term), system.env.fvo.get_free_variables(term)
    return (
        Goal(system, bad) if read <= {variable.now for variable in system.states} else step_goal(system, bad)
    )


def without_compassion(system: System) -> System:
    """The same fair paths, by justice alone: each request either stops for good or is answered for ever."""
    extension = Extension(system, "quiet")
    terms = extension.terms
    for request, response in system.compassion:
        quiet = extension.state()
        extension.trans.append(terms.Implies(quiet.now, terms.And(quiet.next, terms.Not(request))))
        extension.justice.append(terms.Or(quiet.now, response))
    return replace(extension.system(), compassion=(), total=system.total and not system.compassion)


def lasso_goal(system: System) -> Lasso:
    """The goal whose paths are the fair lassos of a system without compassion."""
    extension = Extension(system, "loop")
    terms = extension.terms
    begin, looping = extension.input().now, extension.flag()
    inside = terms.Or(looping.now, begin)
    extension.assign(looping, inside)
    same = []
    for variable in system.states:
        saved = extension.state(variable.now.symbol_type())
        extension.assign(saved, saved.now)
        same.append(terms.EqualsOrIff(variable.now, saved.now))
    at_saved = terms.And(same)
    extension.trans.append(terms.Implies(begin, at_saved))
    seen = [extension.flag() for _ in system.justice]
    for flag, condition in zip(seen, system.justice, strict=True):
        extension.assign(flag, terms.Or(flag.now, terms.And(inside, condition)))
    closed = extension.state()
    extension.invar.append(terms.Iff(closed.now, terms.And(looping.now, at_saved, *(f.now for f in seen))))
    return Lasso(extension.system(), closed.now, looping.name, closed.name)


def rounds_goal(system: System, rounds: int) -> Goal:
    """The target is reached when every justice condition has been met, and so on that many times over."""
    extension = Extension(system, "round")
    terms = extension.terms
    seen = [extension.flag() for _ in system.justice]
    met = [terms.Or(flag.now, condition) for flag, condition in zip(seen, system.justice, strict=True)]
    complete = terms.And(met)
    for flag, so_far in zip(seen, met, strict=True):
        extension.assign(flag, terms.And(so_far, terms.Not(complete)))
    # The count is unary, since clauses over its bits then say "at least n".
    reached = terms.TRUE()
    for _ in range(rounds):
        flag = extension.flag()
        extension.assign(flag, terms.Or(flag.now, terms.And(reached, complete)))
        reached = flag.now
    return Goal(extension.system(), reached)
