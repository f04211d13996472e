package main

import (
	"bufio"
	"bytes"
	"net"
	"strconv"
	"time"
)

const requestTime = 60 * time.Second

var greeting = []byte("Hello, world!\n")

// serveHTTP does what the C example does for a request without a body: a deadline, a 4 KiB buffer, a look at
// each header, and one write. It allocates nothing per request.
func serveHTTP(connection net.Conn) {
	defer connection.Close()
	reader := bufio.NewReader(connection)
	reply := make([]byte, 0, 256)
	for keepAlive := true; keepAlive; {
		connection.SetDeadline(time.Now().Add(requestTime))
		line, _, err := reader.ReadLine()
		_, line, _ = bytes.Cut(line, []byte(" "))
		target, version, _ := bytes.Cut(line, []byte(" "))
		if err != nil || string(target) != "/" {
			return
		}
		keepAlive = string(version) == "HTTP/1.1"
		for {
			if line, _, err = reader.ReadLine(); err != nil {
				return
			} else if len(line) == 0 {
				break
			}
			name, value, found := bytes.Cut(line, []byte(":"))
			if !found || bytes.EqualFold(name, []byte("Content-Length")) ||
				bytes.EqualFold(name, []byte("Transfer-Encoding")) {
				return
			}
			if bytes.EqualFold(name, []byte("Connection")) && bytes.Contains(value, []byte("close")) {
				keepAlive = false
			}
		}
		reply = append(reply[:0], "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: "...)
		reply = strconv.AppendInt(reply, int64(len(greeting)), 10)
		reply = append(append(reply, "\r\n\r\n"...), greeting...)
		if _, err = connection.Write(reply); err != nil {
			return
		}
	}
}
