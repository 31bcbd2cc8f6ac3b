"""The version of each benchmark, which ties new results to those that users have stored.

asv shows only the stored results of a benchmark's present version. By default that is a hash of
its source, so a new comment would hide them all. These are the hashes of the first release. Change
one only when its benchmark measures something else.
"""

from typing import TypeVar

Class = TypeVar("Class", bound=type)
_VERSIONS = {
    "track_log_z_error": "93308e6db1c810e5ae525c9a65bb71e9c6ffffedecbf0af529e9a39213fca395",
    "peakmem_fit": "3b17b133bf6661f77080b08c666d653dc2d1772d6eceef4bc81d0eba47559d20",
    "time_fit": "7b0ef967681d315c1d2038ebdccd3bd2691bc42367afeaa90af4f24501474fc7",
    "track_bound": "6e5fc665233bb90d85d1ea7e01fbf20869bcd8743f23a2871a632503198607a9",
    "track_test_risk": "f81308decf6b9027f7a566fb57a466efad13ef2bfa2002934d886c2ee26661e9",
    "peakmem_vb_diagonal_on_a_million_rows": (
        "c2f1b17ffdf26f57c622ffde0d7bbdb3e870c7d1924d44042972692d8d085c27"
    ),
    "track_jax_modules_at_start_up": (
        "0dd04a19ca4418baf23032cb41af7d6c828b007927ac4bf8b8e5387f8cf8bc88"
    ),
    "track_product_rate_over_risk_rate_on_dna": (
        "399ad3f878ae55d7ecb4d2312acc38708e7bfb64e630f03afe447d0c77bdb8f1"
    ),
    "track_seconds_per_effective_sample_on_credit": (
        "c88d15f040649fe30d80898f680416cccd98cf8b83a7568a3b068c05cda85f0c"
    ),
    "track_smc_cost_on_credit": "fc919d05cc768682acd7865768ff4cf614ed7e3dd6358cbbdb91e01bad388611",
    "track_smc_cost_over_blackjax_on_breast": (
        "6980144ce7ebb8a03301dc78a32eefddb51e4b9bd304e68768bd5e3fd8cd0bda"
    ),
    "track_vb_full_time_over_lbfgs_on_dna": (
        "48f6c7bcc43ffe9019e9e72e2bb69a072cd52df6471b7829a781dd73e552ff3b"
    ),
}


def keeping_history(benchmarks: Class) -> Class:
    for name in _VERSIONS.keys() & vars(benchmarks).keys():
        getattr(benchmarks, name).version = _VERSIONS[name]
    return benchmarks
