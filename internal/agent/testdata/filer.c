// Makes the system call that each line of standard input names, and prints a dot for a dot.
// The last file to be opened is the one that is written, synced or shortened.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int fd = -1;

static void submit(int command)
{
	static aio_context_t context;
	struct iocb request = {.aio_lio_opcode = command, .aio_fildes = fd}, *requests = &request;
	if (!context)
		syscall(SYS_io_setup, 8, &context);
	syscall(SYS_io_submit, context, 1, &requests);
}

static long obey(const char *verb, const char *a, const char *b)
{
#define ON(name, call) if (strcmp(verb, name) == 0) return (call)
	ON("create", (close(fd), fd = open(a, O_RDWR | O_CREAT | O_TRUNC, 0600)));
	ON("append", (close(fd), fd = open(a, O_RDWR | O_CREAT | O_APPEND, 0600)));
	ON("open", (close(fd), fd = open(a, O_RDONLY)));
	ON("write", write(fd, "x", 1));
	ON("pwritev", pwritev(fd, &(struct iovec){"x", 1}, 1, 0));
	ON("submit-write", (submit(IOCB_CMD_PWRITE), 0));
	ON("submit-sync", (submit(IOCB_CMD_FDSYNC), 0));
	ON("submit-read", (submit(IOCB_CMD_PREAD), 0));
	ON("fsync", fsync(fd));
	ON("fdatasync", fdatasync(fd));
	ON("ftruncate", ftruncate(fd, 0));
	ON("truncate", truncate(a, 0));
	ON("rename", rename(a, b));
	ON("renameat", renameat(fd, a, fd, b));
	ON("link", link(a, b));
	ON("unlink", unlink(a));
	ON("unlinkat", unlinkat(fd, a, 0));
	ON("mkdir", mkdir(a, 0700));
	ON("chdir", chdir(a));
	ON("log", write(2, "x", 1));
	ON(".", write(1, ".", 1));
	return -1;
}

int main(void)
{
	static char verb[16], a[4096], b[4096];
	for (int c; (c = getchar()) != EOF;) {
		static char line[8300];
		if (c == '.') {
			obey(".", a, b);
		} else if (ungetc(c, stdin) != EOF && fgets(line, sizeof line, stdin)) {
			sscanf(line, "%15s %4095s %4095s", verb, a, b);
			obey(verb, a, b);
		}
	}
	return 0;
}
