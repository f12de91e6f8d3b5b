# jitprof-run loads this with `--yjit-perf --yjit-disable` in RUBYOPT. By itself the first would turn
# YJIT on where it was off, and print the name of its map on the program's standard output. So YJIT
# starts off, and is turned on here, in silence, if and when the program asks for it.
lambda do
  ours = /(\A| )--yjit-perf --yjit-disable -r#{Regexp.escape(__FILE__)}/
  theirs = ENV.fetch("RUBYOPT", "").b.sub(ours, "")
  # Another Ruby that this one starts may reject the options. Bundler starts this one again.
  ENV["RUBYOPT"] = theirs.empty? ? nil : theirs unless File.basename($0).start_with?("bundle")

  RubyVM::YJIT.singleton_class.prepend(Module.new do
    def enable(**)
      return super if enabled? || STDOUT.closed?

      STDOUT.dup.then do |output|
        File.open(File::NULL, "w") { |null| STDOUT.reopen(null) }
        super
      ensure
        STDOUT.reopen(output)
        output.close
      end
    end
  end)

  options = File.binread("/proc/self/cmdline").split("\0", -1)[1..-2 - ARGV.size] + theirs.split
  first_line = File.file?($0) ? File.open($0, "rb") { |script| script.gets(256) } : nil
  options += first_line.split if first_line&.match?(/\A#!.*ruby/)
  wanted = options.join(" ").match?(/(\A| )--(y?jit\b|enable[-= ]\S*(jit|all))/) ||
           ENV.key?("RUBY_YJIT_ENABLE") && %w[1 true yes].include?(ENV["RUBY_YJIT_ENABLE"])
  refused = options.join(" ").match?(/(\A| )--(yjit-disable|disable[-= ]\S*(jit|all))/)
  RubyVM::YJIT.enable if wanted && !refused
end.call
