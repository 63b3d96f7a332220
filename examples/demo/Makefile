# make && build/demo

TTLGEN ?= ttlgen
CFLAGS ?= -O3 -fopenmp
SPECS := brighten slope
LISTS := $(SPECS:%=build/%.mk)

.DELETE_ON_ERROR:
.PHONY: all clean
all: build/demo

# Each list adds one spec's files to GENERATED, and is its stamp too. Make brings included files up to date first.
build/%.mk: specs/%.yaml
	$(TTLGEN) generate $< -o build --depfile $@.d --depfile-target $@
	files=$$($(TTLGEN) generate $< -o build --list) && echo GENERATED += $$files > $@

ifneq ($(MAKECMDGOALS),clean)
include $(LISTS)
endif
OBJECTS := build/main.o $(patsubst %.c,%.o,$(filter %.c,$(GENERATED)))
-include $(LISTS:=.d) $(OBJECTS:.o=.d)

build/demo: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lm -o $@

build/main.o: main.c
	$(CC) $(CFLAGS) -Ibuild -MMD -MP -c $< -o $@

build/%.o: build/%.c
	$(CC) $(CFLAGS) -ffp-contract=off -fno-math-errno -MMD -MP -c $< -o $@

clean:
	rm -rf build
