"""The GEMM tile's speed as a share of one core's measured FMA peak. `ACL_ISA` picks a lower instruction set."""

from acl.neon.backend import NeonBackend
from acl.neon.peak import measure_fma_peak, measure_gemm_tile

from .output import markdown_table, new_document, new_parser, save
from .workers import interleave


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--rounds", default=9, type=int)
    options = parser.parse_args()
    rates = interleave({"tile": measure_gemm_tile, "peak": measure_fma_peak}, options.rounds)
    tile, peak = rates["tile"].median / 1e9, rates["peak"].median / 1e9
    isa = NeonBackend().description
    save(new_document({"instruction_set": isa, "tile_gflops": tile, "peak_gflops": peak}), options.json)
    header = ["Instruction set", "GEMM tile, GFLOP/s", "FMA peak, GFLOP/s", "Share"]
    print(markdown_table(header, [[isa, f"{tile:.1f}", f"{peak:.1f}", f"{tile / peak:.0%}"]]))


if __name__ == "__main__":
    main()
