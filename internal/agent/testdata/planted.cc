// Names that need demangling.
namespace raft {
struct Node {
	int term;
	void step(int);
	void step(double);
	template <class T> T append(T entry) { return entry + term; }
};

// INSTRUMENT_FUNC
void Node::step(int by) { term += append(by); }

void Node::step(double by) { term += append(by); }
}
