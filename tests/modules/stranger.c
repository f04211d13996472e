// A library that knows nothing of goro.
void call_back(void (*function)(void)) {
    function();
    __asm__ volatile(""); // Or the call would be a jump, and leave no frame.
}
