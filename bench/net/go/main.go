// The twin of ../net.c and, with http.go, of the HTTP example.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const diallers, chunkSize = 50, 256 << 10

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func listenAndSay() net.Listener {
	listener := listen()
	fmt.Println("listening on", listener.Addr())
	return listener
}

func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		go serve(must(listener.Accept()))
	}
}

func churn(count int) int64 {
	listener := listen()
	address := listener.Addr().String()
	go acceptAll(listener, func(connection net.Conn) {
		var one [1]byte
		must(connection.Read(one[:]))
		must(connection.Write(one[:]))
		connection.Close()
	})
	var total atomic.Int64
	var group sync.WaitGroup
	for range diallers {
		group.Go(func() {
			var two [2]byte
			for range count / diallers {
				connection := must(net.Dial("tcp", address))
				must(connection.Write(two[:1]))
				size, _ := io.ReadFull(connection, two[:])
				total.Add(int64(size))
				connection.Close()
			}
		})
	}
	group.Wait()
	return total.Load()
}

func bulkCopy(mebibytes int) (total int64) {
	listener := listen()
	source := must(net.Dial("tcp", listener.Addr().String()))
	go func() {
		chunk := bytes.Repeat([]byte{1}, chunkSize)
		for range mebibytes * (1 << 20 / chunkSize) {
			must(source.Write(chunk))
		}
		source.Close()
	}()
	from := must(listener.Accept())
	to := must(net.Dial("tcp", listener.Addr().String()))
	go func() {
		must(io.Copy(to, from))
		to.Close()
	}()
	sink := must(listener.Accept())
	for chunk := make([]byte, chunkSize); ; {
		size, err := sink.Read(chunk)
		if total += int64(size); err != nil {
			return total
		}
	}
}

func echo(connection net.Conn) {
	defer connection.Close()
	for buffer := make([]byte, 64); ; {
		size, err := connection.Read(buffer)
		if err != nil {
			return
		}
		must(connection.Write(buffer[:size]))
	}
}

func compute() {
	for {
	}
}

func bounce(in, out chan int) {
	for count := range in {
		out <- count + 1
	}
}

func switchForever() {
	there, back := make(chan int), make(chan int)
	go bounce(there, back)
	there <- 0
	bounce(back, there)
}

func timed(workload func(int) int64) {
	size, start := must(strconv.Atoi(os.Args[2])), time.Now()
	checksum := workload(size)
	fmt.Println(checksum, time.Since(start).Nanoseconds())
}

func echoBeside(busy func()) {
	for range runtime.GOMAXPROCS(0) {
		go busy()
	}
	acceptAll(listenAndSay(), echo)
}

func main() {
	switch os.Args[1] {
	case "churn":
		timed(churn)
	case "copy":
		timed(bulkCopy)
	case "computing":
		echoBeside(compute)
	case "switching":
		echoBeside(switchForever)
	case "http":
		acceptAll(listenAndSay(), serveHTTP)
	case "net/http":
		greet := func(writer http.ResponseWriter, _ *http.Request) {
			writer.Header().Set("Content-Type", "text/plain")
			writer.Write(greeting)
		}
		server := http.Server{Handler: http.HandlerFunc(greet), ReadTimeout: requestTime, WriteTimeout: requestTime}
		log.Fatal(server.Serve(listenAndSay()))
	default:
		log.Fatal("unknown workload ", os.Args[1])
	}
}
