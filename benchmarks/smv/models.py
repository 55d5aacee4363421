"""SMV models of any size, in the styles that people write."""


def philosophers(count: int) -> str:
    """Processes that share forks. The last is left-handed, so none starves for want of a fork in hand."""
    forks = "\n".join(f"  fork{k} : boolean;" for k in range(count))
    seats = [(k, k + 1) for k in range(count - 1)] + [(0, count - 1)]
    diners = "\n".join(f"  p{k} : process diner(fork{a}, fork{b});" for k, (a, b) in enumerate(seats))
    free = "\n".join(f"  init(fork{k}) := FALSE;" for k in range(count))
    return f"""MODULE diner(first, second)
VAR state : {{thinking, hungry, holding, eating}};
ASSIGN
  init(state) := thinking;
  next(state) := case
    state = thinking : {{thinking, hungry}};
    state = hungry & !first : holding;
    state = holding & !second : eating;
    state = eating : thinking;
    TRUE : state;
  esac;
  next(first) := case state = hungry : TRUE; state = eating : FALSE; TRUE : first; esac;
  next(second) := case state = holding : TRUE; state = eating : FALSE; TRUE : second; esac;
FAIRNESS running
MODULE main
VAR
{forks}
{diners}
ASSIGN
{free}
SPEC AG EF p1.state = eating
SPEC AG (p1.state = hungry -> AF p1.state = eating)
LTLSPEC G (p1.state = eating -> F p1.state = thinking)
INVARSPEC !(p1.state = eating & p2.state = eating)
"""


def pipeline(stages: int, width: int) -> str:
    """Words pass down a line that can stall, beside a copy that carries each word plus one."""
    word, names = f"unsigned word[{width}]", [f"{line}{k}" for line in "ab" for k in range(stages)]
    zero, one = f"0ud{width}_0", f"0ud{width}_1"
    sources = {"a0": "data", "b0": f"data + {one}"}
    lines = ["MODULE main", f"IVAR data : {word}; stall : boolean;", "VAR"]
    lines += [f"  {name} : {word};" for name in names] + ["ASSIGN"]
    for before, name in zip(["", *names], names, strict=False):
        lines.append(f"  init({name}) := {zero if name[0] == 'a' else one};")
        lines.append(f"  next({name}) := stall ? {name} : {sources.get(name, before)};")
    last = stages - 1
    lines += [f"SPEC AG EF a{last} = {one}", f"INVARSPEC b{last} = a{last} + {one}"]
    return "\n".join(lines) + "\n"


def lift(floors: int) -> str:
    """A lift that sweeps up and down, and stops for any button."""
    each = range(floors)
    above = " | ".join(f"(floor < {k} & call[{k}])" for k in each)
    below = " | ".join(f"(floor > {k} & call[{k}])" for k in each)
    buttons = "\n".join(
        f"  init(call[{k}]) := FALSE;\n"
        f"  next(call[{k}]) := open & floor = {k} ? FALSE : call[{k}] ? TRUE : {{FALSE, TRUE}};"
        for k in each
    )
    return f"""MODULE main
VAR call : array 0..{floors - 1} of boolean; floor : 0..{floors - 1}; up : boolean; open : boolean;
DEFINE here := call[floor]; above := {above}; below := {below};
ASSIGN
  init(floor) := 0; init(up) := TRUE; init(open) := FALSE;
  next(open) := here & !open;
  next(up) := up ? above | !below : above & !below;
  next(floor) := case
    here & !open : floor;
    up & above & floor < {floors - 1} : floor + 1;
    !up & below & floor > 0 : floor - 1;
    TRUE : floor;
  esac;
{buttons}
SPEC AG (call[1] -> AF (open & floor = 1))
LTLSPEC G (call[{floors - 1}] -> F (open & floor = {floors - 1}))
LTLSPEC G F floor = 0
"""


def filter_lock(count: int) -> str:
    """Peterson's lock for several processes, with arrays that all of them read and write."""
    each, levels = range(count), range(1, count)
    lines = ["MODULE main", f"IVAR turn : 0..{count - 1};", "VAR"]
    lines += [
        f"  level : array 0..{count - 1} of 0..{count - 1};",
        f"  last : array 1..{count - 1} of 0..{count - 1};",
    ]
    lines += [f"  pc : array 0..{count - 1} of {{idle, yield, wait, inside}};", "ASSIGN"]
    for i in each:
        clear = " & ".join(f"level[{j}] < level[{i}]" for j in each if j != i)
        passed = " | ".join(f"(level[{i}] = {k} & last[{k}] != {i})" for k in levels)
        go, top = f"pc[{i}] = wait & (({clear}) | {passed})", f"level[{i}] = {count - 1}"
        lines += [
            f"  init(pc[{i}]) := idle; init(level[{i}]) := 0;",
            f"  next(pc[{i}]) := case turn != {i} : pc[{i}]; pc[{i}] = idle : yield; pc[{i}] = yield : wait;",
            f"    {go} : {top} ? inside : yield; pc[{i}] = inside : idle; TRUE : pc[{i}]; esac;",
            f"  next(level[{i}]) := case turn != {i} : level[{i}]; pc[{i}] = idle : 1; pc[{i}] = inside : 0;",
            f"    {go} & !({top}) : level[{i}] + 1; TRUE : level[{i}]; esac;",
        ]
    for k in levels:
        writes = " ".join(f"turn = {i} & pc[{i}] = yield & level[{i}] = {k} : {i};" for i in each)
        lines.append(f"  init(last[{k}]) := 0; next(last[{k}]) := case {writes} TRUE : last[{k}]; esac;")
    lines += ["SPEC AG EF pc[0] = inside", "INVARSPEC !(pc[0] = inside & pc[1] = inside)"]
    return "\n".join(lines) + "\n"


def delay_lines(stages: int) -> str:
    """Two copies that nothing but their input ties together, so that no order can be read off the text."""
    shifts = "\n".join(f"  init(r[{k}]) := 0; next(r[{k}]) := r[{k - 1}];" for k in range(1, stages + 1))
    return f"""MODULE line(data)
VAR r : array 0..{stages} of 0..2;
ASSIGN r[0] := data;
{shifts}
MODULE main
VAR data : 0..2; a : line(data); b : line(data);
SPEC AG (a.r[3] = 1 -> AF b.r[{stages}] = 1)
"""


def timer(ticks: int) -> str:
    """A watchdog that may be kicked: few states, and very long paths."""
    return f"""MODULE main
IVAR kick : boolean;
VAR age : 0..{ticks}; barked : boolean;
ASSIGN
  init(age) := 0; init(barked) := FALSE;
  next(age) := kick | age = {ticks} ? 0 : age + 1;
  next(barked) := age = {ticks};
SPEC AG EF barked
LTLSPEC G (barked -> X !barked)
INVARSPEC barked -> age = 0
"""


def token_ring(count: int) -> str:
    """Many small cells in lockstep, with a pairwise property and one that takes a lap of the ring."""
    cells = "\n".join(
        f"  c{k} : cell(c{(k - 1) % count}.pass, {'FALSE' if k else 'TRUE'});" for k in range(count)
    )
    pairs = " & ".join(f"!(c{i}.busy & c{j}.busy)" for i in range(count) for j in range(i))
    return f"""MODULE cell(given, first)
VAR wish : boolean; token : boolean; waiting : boolean; busy : boolean;
DEFINE pass := token & (busy | !waiting);
ASSIGN
  init(token) := first; next(token) := given | token & !pass;
  init(waiting) := FALSE; next(waiting) := !busy & (waiting | wish);
  init(busy) := FALSE; next(busy) := token & waiting & !busy;
SPEC AG (waiting -> AF busy)
MODULE main
VAR
{cells}
SPEC AG ({pairs})
"""


def repeated_addition(width: int) -> str:
    """A product of integers, made by adding one factor at each step."""
    top = 2**width - 1
    return f"""MODULE main
FROZENVAR a : 0..{top}; b : 0..{top};
VAR left : 0..{top}; total : 0..{top * top};
ASSIGN
  init(left) := b; next(left) := left > 0 ? left - 1 : 0;
  init(total) := 0; next(total) := left > 0 & total + a <= {top * top} ? total + a : total;
SPEC AF left = 0
INVARSPEC left = 0 -> total = a * b
"""


def collatz(width: int) -> str:
    """A word that is halved or tripled, beside the greatest value so far and a count of the steps."""
    one, word = f"0ud{width}_1", f"unsigned word[{width}]"
    return f"""MODULE main
VAR x : {word}; peak : {word}; steps : 0..255;
DEFINE done := x <= {one};
ASSIGN
  next(x) := done ? x : bool(x[0:0]) ? x + x + x + {one} : x >> 1;
  init(peak) := x; next(peak) := x > peak ? x : peak;
  init(steps) := 0; next(steps) := done | steps = 255 ? steps : steps + 1;
SPEC AG (done -> AG done)
SPEC AF (done | steps = 255)
INVARSPEC done & steps > 0 -> peak >= x
"""


def bridge(count: int) -> str:
    """Trains with discrete clocks, which interleave with the passing of time."""
    each = range(count)
    lines = ["MODULE main", f"IVAR move : 0..{count};", f"VAR owner : 0..{count};"]
    lines += [f"  at{k} : {{far, near, stopped, on}}; clock{k} : 0..7;" for k in each]
    urgent = " | ".join(f"(at{k} in {{near, on}} & clock{k} >= 5)" for k in each)
    lines += [f"DEFINE tick := move = {count} & !({urgent});", f"ASSIGN init(owner) := {count};"]
    for k in each:
        lines += [
            f"  init(at{k}) := far; init(clock{k}) := 0;",
            f"  next(at{k}) := case move != {k} : at{k}; at{k} = far : near;",
            f"    at{k} = near & clock{k} >= 3 : owner = {k} ? on : stopped;",
            f"    at{k} = stopped & owner = {count} : near; at{k} = on & clock{k} >= 2 : far;",
            f"    TRUE : at{k}; esac;",
            f"  next(clock{k}) := next(at{k}) != at{k} ? 0 : tick & clock{k} < 7 ? clock{k} + 1 : clock{k};",
        ]
    claims = " ".join(
        f"move = {k} & at{k} in {{far, stopped}} & owner = {count} : {k};"
        f" move = {k} & at{k} = on & clock{k} >= 2 : {count};"
        for k in each
    )
    lines += [f"  next(owner) := case {claims} TRUE : owner; esac;"]
    lines += ["SPEC AG EF at0 = on", "INVARSPEC !(at0 = on & at1 = on)"]
    return "\n".join(lines) + "\n"
