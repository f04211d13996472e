# Copies each ```c or ```cpp block that defines main to PAGE_N.c.new or PAGE_N.cpp.new. If the next block is
# marked ```output, it goes to PAGE_N.output.new. Prints the names, without ".new".

function save(file, text) {
    printf "%s", text >(file ".new")
    close(file ".new")
    print file
}

FNR == 1 {
    page = FILENAME
    gsub(/^.*\/|\.md$/, "", page)
    count = 0
    program = ""
}

/^```/ && !inside {
    inside = 1
    language = substr($0, 4)
    start = FNR + 1
    block = ""
    next
}

/^```/ {
    inside = 0
    if (language == "output" && program)
        save(program ".output", block)
    program = ""
    if (language ~ /^c(pp)?$/ && block ~ /int main\(/) {
        program = page "_" ++count
        save(program "." language, "#line " start " \"" FILENAME "\"\n" block)
    }
}

inside { block = block $0 "\n" }
