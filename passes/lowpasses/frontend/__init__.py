"""The front end: cuts a function of `linalg` ops into kernels. `layer.Layer` runs the steps.

| Step | Modules | Gives |
|---|---|---|
| Read | `dataflow`; `structured`, `bodies`, `reductions`; `arranging`, `contents` | a `graph` |
| Rewrite | `parts`, `attention` | the same graph, with larger nodes |
| Group | `fusion`, `groups`, `worth` | a loop nest for each kernel (`nests`, `forms`) |
| Place | `layer`, `sharing`, `operands` | temporaries, views, and the launch's formulas |
| Write | `matmuls`; `programs`, `scopes`; `elements`, `functions` | `tile` IR |
"""
