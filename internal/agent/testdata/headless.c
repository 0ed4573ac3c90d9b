// A program that outlives its main thread, which echoes standard input up to an m.
#include <pthread.h>
#include <unistd.h>

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

int main(void)
{
	pthread_t heir;
	if (pthread_create(&heir, NULL, idle, NULL) != 0)
		return 1;
	for (char command; read(0, &command, 1) == 1 && command != 'm';)
		if (write(1, &command, 1) != 1)
			return 1;
	pthread_exit(NULL);
}
