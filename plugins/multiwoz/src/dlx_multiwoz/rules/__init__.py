"""The benchmark's rules, as numba functions on records. `turn_loop` connects them.

A change to any module of this package invalidates the compiled code.
"""
