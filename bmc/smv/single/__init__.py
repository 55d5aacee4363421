"""The specifications of one SMV model: invariants, LTL and CTL. `hyper` has those of several runs."""
