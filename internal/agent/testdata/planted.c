// A stand-in for a database. It obeys one letter at a time from standard input,
// and prints each when it is done.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

volatile int term;

// INSTRUMENT_FUNC
__attribute__((noinline)) static void
become_leader(void)
{
	term++;
	if (write(1, "!", 1) != 1)
		exit(1);
}

// INSTRUMENT_FUNC
static inline void step_down(void) { term--; }

__attribute__((noinline)) void tick(void) { term += 0; }

int main(void)
{
	for (char command; read(0, &command, 1) == 1;) {
		if (command == 'l') {
			become_leader();
		} else if (command == 'd') {
			step_down();
		} else if (command == 's') {
			// INSTRUMENT_BB
			fprintf(stderr, "took snapshot %d\n", term);
		} else if (command == 't') {
			for (int i = 0; i < 5000; i++)
				tick();
		} else if (command == 'w') {
			if (fork() == 0) {
				usleep(600000);
				_exit(3);
			}
			wait(NULL);
		} else if (command == 'f') {
			if (fork() != 0)
				return 0;
		} else if (command == 'a') {
			assert(term < 0);
		} else if (command == 'x') {
			raise(SIGSEGV);
		}
		if (write(1, &command, 1) != 1)
			return 1;
	}
	return 0;
}
