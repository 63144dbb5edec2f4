"""Ordinary FlyDSL kernels for gfx950: the peers that flydsl_peer.py compiles.

They take whole tiles only, so they give FlyDSL's compiler less to do than ours has.
"""
