"""The GEMM tile's speed as a share of one core's measured FMA peak. `ACL_ISA` picks a lower instruction set."""

from acl.neon.backend import NeonBackend
from acl.neon.peak import measure_fma_peak, measure_gemm_tile

from .output import markdown_table, new_document, new_parser, save
from .workers import interleave


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--rounds", default=41, type=int)
    options = parser.parse_args()
    rates = interleave({"tile": measure_gemm_tile, "peak": measure_fma_peak}, options.rounds)
    # Another guest on the same physical core slows the tile's loads far more than the peak's bare arithmetic.
    figures = {
        "best": [max(rates[name].rounds) / 1e9 for name in ("tile", "peak")],
        "median": [rates[name].median / 1e9 for name in ("tile", "peak")],
    }
    isa = NeonBackend().description
    save(new_document({"instruction_set": isa, "tile_and_peak_gflops": figures}), options.json)
    header = [f"Round, {isa}", "GEMM tile, GFLOP/s", "FMA peak, GFLOP/s", "Share"]
    lines = [[name, f"{tile:.1f}", f"{peak:.1f}", f"{tile / peak:.0%}"] for name, (tile, peak) in figures.items()]
    print(markdown_table(header, lines))


if __name__ == "__main__":
    main()
