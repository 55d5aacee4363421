"""The two ways in which `bmc.certificates.invariant` discharges the obligations of `induction`."""
