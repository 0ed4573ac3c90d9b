// A stand-in for a database and its tools. It obeys one letter at a time from standard input,
// and prints each when it is done. Its argument is a port on 127.0.0.1.
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct sockaddr_in address = {AF_INET, htons(argc > 1 ? atoi(argv[1]) : 0), {htonl(INADDR_LOOPBACK)}};
	int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
	for (char command; read(0, &command, 1) == 1;) {
		if (command == 'l' && (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, 1) != 0))
			return 1;
		if (command == 'a' && accept(fd, NULL, NULL) < 0)
			return 1;
		if (command == 'c' && connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
			return 1;
		if (command == 'x')
			return 3;
		if (write(1, &command, 1) != 1)
			return 1;
	}
	return 0;
}
