# What this project's specs have in common.
prefix: demo_
banner: "SPDX-License-Identifier: MIT"
targets: [c]
