"""Neural networks and torch utilities that learners share.

Other plugins may import the modules `spec`, `builder`, `mlp`, `layers`, `outputs`, `optimizer`,
`device`, `memory`, `modes`, `threads`, `sparse`, `serialization` and `warm_start`.

In shapes, B is the batch size, A the action count, F the feature count, H a hidden layer's size,
W the number of outputs per action and S the number of outputs per state.
"""
