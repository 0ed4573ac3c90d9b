/* One dqlite node, and nothing else: clients and membership changes use dqlite's
 * own protocol. The suite compiles this on each node, against Debian's libdqlite. */
#include <dqlite.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* dqlite's election timeout is 15 times this. */
enum { LATENCY_MS = 100 };

/* A stack begins with the signal's handler and its trampoline. */
enum { HANDLER_FRAMES = 2, MAX_FRAMES = 32 };

static dqlite_node *node;
static void *frames[MAX_FRAMES];

static void check(int status, const char *step)
{
	if (status != 0) {
		fprintf(stderr, "dqlite-node: %s failed with status %d: %s\n", step, status,
			node ? dqlite_node_errmsg(node) : "");
		exit(1);
	}
}

/* A bad pointer or a bare abort() would otherwise leave nothing in the log. The
 * first line ends with the frame that failed, so that it tells crashes apart. */
static void report_crash(int number)
{
	char message[] = "dqlite-node: crashed with signal 00 in ";
	char *digits = message + sizeof message - sizeof "00 in ";
	digits[0] += number / 10;
	digits[1] += number % 10;
	(void)!write(STDERR_FILENO, message, sizeof message - 1);
	backtrace_symbols_fd(frames + HANDLER_FRAMES, backtrace(frames, MAX_FRAMES) - HANDLER_FRAMES, STDERR_FILENO);
	signal(number, SIG_DFL);
	raise(number);
}

int main(int argc, char **argv)
{
	if (argc != 4 && argc != 5) {
		fputs("usage: dqlite-node ID IP:PORT DIR [ENTRIES-PER-SNAPSHOT]\n", stderr);
		return 2;
	}
	/* libuv leaves this to the program, which would die of writing to a closed socket. */
	signal(SIGPIPE, SIG_IGN);
	/* The first call loads the unwinder, which a signal handler can't safely do. */
	backtrace(frames, MAX_FRAMES);
	static const int fatal[] = { SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV };
	for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
		signal(fatal[i], report_crash);

	check(dqlite_node_create(strtoull(argv[1], NULL, 10), argv[2], argv[3], &node), "create");
	check(dqlite_node_set_bind_address(node, argv[2]), "bind");
	check(dqlite_node_set_network_latency_ms(node, LATENCY_MS), "set latency");
	if (argc == 5) {
		unsigned entries = (unsigned)strtoul(argv[4], NULL, 10);
		check(dqlite_node_set_snapshot_params(node, entries, entries), "set snapshots");
	}
	check(dqlite_node_start(node), "start");
	for (;;)
		pause();
}
