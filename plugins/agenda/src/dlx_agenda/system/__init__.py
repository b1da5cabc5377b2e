"""The system side: belief tracking, action masks, act generation and the handcrafted policy.

It imports neither `user` nor `channel`, so it cannot observe the goal or the true act.
"""
