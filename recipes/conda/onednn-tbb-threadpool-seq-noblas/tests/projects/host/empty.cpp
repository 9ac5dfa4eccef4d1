// Tells whether the system compiler works at all, without oneDNN.
#include <string>

int main() { return static_cast<int>(std::string().size()); }
