// Runs planted.c as a shared library, when that is compiled with -Dmain=serve.
#include <dlfcn.h>

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : 0;
	int (*serve)(void) = library ? dlsym(library, "serve") : 0;
	return serve ? serve() : 2;
}
