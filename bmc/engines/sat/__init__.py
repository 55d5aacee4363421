"""Engines for finite systems as circuits: unrolling and IC3."""
