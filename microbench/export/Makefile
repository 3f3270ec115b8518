CFLAGS ?= -O2

proxy: $(wildcard *.c *.h)
	$(CC) -std=gnu11 -D_GNU_SOURCE -pthread -falign-loops=32 $(CFLAGS) -o $@ $(wildcard *.c) -lm
