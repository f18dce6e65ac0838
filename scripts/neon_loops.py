"""Check the inner loops of the NEON GEMM and depthwise kernels for spills, and estimate their speed with llvm-mca.

The figures are estimates from LLVM's scheduling models: every load hits L1 and every branch is predicted.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

KERNEL = re.compile(r"gemm|depthwise|slide")
MULTIPLY_ADDS = {"fmla": 4, "smlal": 4, "smlal2": 4, "sdot": 16, "smmla": 32}
NARROW_PRODUCT = re.compile(r"(sm(ull|lal)2?|fmla)\s+v\d+\.8h")
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z)\s.*?([0-9a-f]+) <")
VECTOR_SPILL = re.compile(r"(ld|st)\w*\s+\{?[qvds]\d+.*\[sp\b")
CPUS = ("neoverse-n1", "cortex-a55")

Code = dict[int, str]  # instructions by address


def kernels(library: Path) -> Iterator[tuple[str, Code]]:
    objdump = shutil.which("aarch64-linux-gnu-objdump") or "objdump"
    listing = subprocess.check_output([objdump, "-d", "--no-show-raw-insn", library], text=True)
    for name, body in re.findall(r"^\w+ <(.+)>:\n((?:.+\n)+)", listing, re.MULTILINE):
        if KERNEL.search(name):
            lines = re.findall(r"^\s*([0-9a-f]+):\s+(.*?)(?:\s*//.*)?$", body, re.MULTILINE)
            yield re.sub(r".*ukernels_\d+[a-z]+_", "", name), {int(address, 16): text for address, text in lines}


def successors(code: Code, address: int) -> list[int]:
    branch = BRANCH.match(code[address])
    targets = [int(branch[2], 16)] if branch else []
    if code[address].split()[0] not in ("b", "br", "ret"):
        targets.append(address + 4)
    return [target for target in targets if target in code]


def loops(code: Code) -> list[set[int]]:
    """The natural loops. A backward branch alone proves nothing, since the compiler moves rare blocks out of line."""
    predecessors: dict[int, list[int]] = {address: [] for address in code}
    entry = min(code)
    back_edges, on_path, stack, seen = [], {entry}, [(entry, successors(code, entry))], {entry}
    while stack:
        address, pending = stack[-1]
        if not pending:
            on_path.remove(stack.pop()[0])
            continue
        target = pending.pop()
        predecessors[target].append(address)
        if target in on_path:
            back_edges.append((address, target))
        elif target not in seen:
            seen.add(target)
            on_path.add(target)
            stack.append((target, successors(code, target)))

    bodies: dict[int, set[int]] = {}
    for tail, header in back_edges:
        body, pending = bodies.setdefault(header, {header}), [tail]
        while pending:
            if (address := pending.pop()) not in body:
                body.add(address)
                pending += predecessors[address]
    return list(bodies.values())


def multiply_adds(instructions: list[str]) -> int:
    return sum(8 if NARROW_PRODUCT.match(text) else MULTIPLY_ADDS.get(text.split()[0], 0) for text in instructions)


def inner_loops(code: Code) -> list[list[str]]:
    """The loops that multiply and hold no other loop that does."""
    bodies = [body for body in loops(code) if multiply_adds([code[address] for address in body])]
    return [[code[a] for a in sorted(body)] for body in bodies if not any(other < body for other in bodies)]


def find_llvm_mca() -> Path:
    found = [tool for folder in os.get_exec_path() for tool in Path(folder).glob("llvm-mca*")]
    if not found:
        sys.exit("llvm-mca is missing: apt-get install llvm")
    return max(found, key=lambda tool: int(tool.name.removeprefix("llvm-mca").strip("-") or 0))


def estimated_cycles(instructions: list[str], cpu: str) -> float:
    """For one pass, with every branch falling through."""
    straight = [text for text in instructions if "<" not in text]
    command = [find_llvm_mca(), "-mtriple=aarch64", f"-mcpu={cpu}", "-iterations=100", "-all-views=0", "-summary-view"]
    summary = subprocess.check_output(command, input="\n".join(straight), text=True)
    return int(re.search(r"Total Cycles:\s+(\d+)", summary)[1]) / 100


def spills(instructions: list[str]) -> int:
    return sum(bool(VECTOR_SPILL.match(text)) for text in instructions)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="+", type=Path, help="aarch64 builds of acl.neon.ukernels.neon and neondot")
    faults = []
    print(f"Estimated by {find_llvm_mca().name}, for the largest inner loop of each kernel:\n")
    estimates = " | ".join(f"Multiply-adds a cycle, {cpu}" for cpu in CPUS)
    print(f"| Kernel | Inner loops | With spills | Instructions | Multiply-adds | {estimates} |")
    print("| --- |" + " ---: |" * (4 + len(CPUS)))
    for library in parser.parse_args().libraries:
        found = {f"{name}/{library.name.partition('.')[0]}": inner_loops(code) for name, code in kernels(library)}
        for family in ("gemm", "depthwise"):
            if not any(bodies for name, bodies in found.items() if family in name):
                faults.append(f"{library}: found no {family} loop")
        for name, bodies in found.items():
            if not bodies:
                continue
            largest = max(bodies, key=multiply_adds)
            spilling = [body for body in bodies if spills(body)]
            faults += [f"{name}: {spills(b)} of a loop's {len(b)} instructions spill vectors" for b in spilling]
            is_modelled = not any(text.startswith("smmla") for text in largest)  # these processors lack it
            rates = [
                f"{multiply_adds(largest) / estimated_cycles(largest, cpu):.1f}" if is_modelled else "" for cpu in CPUS
            ]
            cells = [name, len(bodies), len(spilling), len(largest), multiply_adds(largest), *rates]
            print(f"| {' | '.join(map(str, cells))} |")
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
