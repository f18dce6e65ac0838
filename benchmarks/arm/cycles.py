"""From the counts of executed blocks to llvm-mca's cycles. Each block is timed alone, and every load hits the cache."""

import re
import subprocess
from collections import Counter
from pathlib import Path

Block = tuple[str, ...]  # instruction words, in hexadecimal

LLVM_VERSION = 19  # earlier ones answer for a Neoverse N1 with their model of a Cortex-A57
MODEL = "neoverse-n1"  # a Cortex-A76 for servers, and the only Arm model of llvm-mca that agrees with hardware
COVERED = 0.99  # of the executed instructions; the rest are taken to run at the same rate
ITERATIONS = 30
UNMODELLED = re.compile(r"(b|bl|br|blr|b\.\w+|ret|cbn?z|tbn?z|adrp?|bti|hint|paci\w+|auti\w+)\b")


def read_counts(path: Path) -> Counter[Block]:
    counts = Counter[Block]()
    for count, *words in map(str.split, path.read_text().splitlines()):
        counts[tuple(words)] += int(count)
    return counts


def instruction_count(counts: Counter[Block]) -> int:
    return sum(count * len(block) for block, count in counts.items())


def estimated_cycles(counts: Counter[Block]) -> float:
    total, covered, hot = instruction_count(counts), 0, []
    for block in sorted(counts, key=lambda block: -counts[block] * len(block)):
        if covered < COVERED * total:
            hot.append(block)
            covered += counts[block] * len(block)
    text = disassembled(sorted({word for block in hot for word in block}))
    bodies = [[text[word] for word in block if not UNMODELLED.match(text[word])] for block in hot]
    regions = ["\n".join([f"# LLVM-MCA-BEGIN {at}", *body, "# LLVM-MCA-END"]) for at, body in enumerate(bodies) if body]
    options = [f"-mcpu={MODEL}", "-mattr=+i8mm", "-skip-unsupported-instructions=any", f"-iterations={ITERATIONS}"]
    summary = llvm("mca", ["-mtriple=aarch64", *options, "-all-views=0", "-summary-view"], "\n".join(regions))
    # A region is left out where the model knows none of its instructions, such as a lone atomic addition.
    cycles = re.findall(r"Code Region - (\d+).*?Total Cycles:\s+(\d+)", summary, re.DOTALL)
    return sum(counts[hot[int(at)]] * int(each) for at, each in cycles) / ITERATIONS * total / covered


def disassembled(words: list[str]) -> dict[str, str]:
    source = "\n".join(" ".join(map(hex, bytes.fromhex(word)[::-1])) for word in words)
    listing = llvm("mc", ["-triple=aarch64", "-mattr=+all", "--disassemble"], source)
    return dict(zip(words, re.findall(r"^\t(\w.*?)\s*(?://.*)?$", listing, re.MULTILINE), strict=True))


def llvm(tool: str, options: list[str], source: str) -> str:
    command = [f"llvm-{tool}-{LLVM_VERSION}", *options]
    return subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout
