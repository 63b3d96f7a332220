# The whole Tensor Tiling Library. A project may list less, or add vectors and structs: see docs/ttl.md.
types: [void, char, uchar, short, ushort, int, uint, long, ulong, half, bfloat16, float, double]
schemes: [double, simplex, duplex, {ring: 4}]
