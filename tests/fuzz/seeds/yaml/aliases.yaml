base: &b {a: 1, b: [x, "y", ~, 1.5, true]}
use:
  <<: *b
  c: |
    text
  d: [*b, *b]
---
- !!str 1
- ? k
  : v
