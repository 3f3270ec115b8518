CFLAGS ?= -O2

proxy: main.c mixture.c $(wildcard *.h)
	$(CC) -std=gnu11 -D_GNU_SOURCE -pthread -falign-loops=32 $(CFLAGS) -o $@ main.c mixture.c
